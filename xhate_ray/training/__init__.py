"""The one Accelerate loop and what it trains. No Ray, MLflow or pydantic is needed here."""
