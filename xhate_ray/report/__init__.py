"""Tables and figures, as a pure function of a results folder: no torch, Ray or MLflow."""
