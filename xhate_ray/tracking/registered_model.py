"""What MLflow runs to load a registered export. It is stored as source, not as a pickle."""

from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

import xhate_ray
from xhate_ray.predicting.inputs import texts_of

# These types hold a missing value that becomes null in JSON. Plain floats would give NaN.
_TYPES = {
    "probability": "Float64",
    "abusive": "boolean",
    "windows": "int64",
    "language": "string",
    "sentence_start": "Int64",
    "sentence_end": "Int64",
    "quoted": "boolean",
    "kinds": "object",
    "likely_kinds": "object",
    "untaught_language": "string",
    "action": "string",
    "list_entry": "string",
}


class RegisteredExport(PythonModel):
    def load_context(self, context: Any) -> None:
        self._predictor = xhate_ray.load(context.artifacts["export"])

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        """Answer each text. MLflow also passes lists and mappings, and this hint lets them by."""
        given: Any = model_input
        if isinstance(given, str) or getattr(given, "ndim", None) == 0:
            given = [given]
        try:
            texts = list(texts_of(given))
        except xhate_ray.XhateError as error:
            # The scoring server reports any other error as an unexpected one.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        answers = self._predictor.predict(texts, (params or {}).get("language") or None)
        index = given.index if isinstance(given, pd.DataFrame | pd.Series) else None
        return pd.DataFrame([*map(vars, answers)], index, list(_TYPES)).astype(_TYPES)


set_model(RegisteredExport())
