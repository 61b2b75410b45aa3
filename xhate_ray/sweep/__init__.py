"""The driver, and Ray Tune."""
