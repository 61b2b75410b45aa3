"""From a winner to a model of its own, and predicting with one."""
