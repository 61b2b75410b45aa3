"""Ray's nodes and GPUs: connecting, checking, and submitting to a head."""
