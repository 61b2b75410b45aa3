"""XHate-999's protocol: fine-tune the whole encoder at each point of a grid."""
