"""A frozen encoder with a logistic head, which takes minutes on a CPU."""
