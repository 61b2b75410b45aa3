"""From an experiment to its distinct steps, in groups that each have a winner."""
