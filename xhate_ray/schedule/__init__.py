"""What runs next, from which inputs, at what cost, and how far it has come. No Ray."""
