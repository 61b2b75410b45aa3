"""Running a plan: the only layer that knows Ray and MLflow."""
