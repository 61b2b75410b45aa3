"""What MLflow runs to load a registered export. It is stored as source, not as a pickle."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

import xhate_ray


class Export(PythonModel):
    def load_context(self, context: Any) -> None:
        self._predictor = xhate_ray.load(context.artifacts["export"])

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        texts = model_input.iloc[:, 0]
        language = (params or {}).get("language") or None
        answers = self._predictor.predict(texts.tolist(), language)
        return pd.DataFrame(map(vars, answers), index=texts.index)


set_model(Export())
