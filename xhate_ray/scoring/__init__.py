"""From probabilities to flags and scores. NumPy alone."""
