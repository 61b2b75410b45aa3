"""The registered model scores the texts, through MLflow's own parsing and serialisation."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import xhate_ray
from tests.helpers import FORMAT_1
from xhate_ray.predicting.exports import read_export
from xhate_ray.tracking import registry

TEXTS = ["good day", None, "you fool"]
RECORDS = [{"id": f"id-{number}", "Text": text} for number, text in enumerate(TEXTS)]


@pytest.mark.slow
def test_any_shape_of_request_gets_the_texts_answers_and_null_for_none(monkeypatch):
    from mlflow import MlflowException, pyfunc
    from mlflow.pyfunc.scoring_server import invocations

    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow adds the model's copy of the package.
    registry._save_flavour(read_export(FORMAT_1 / "export"), Path("model").absolute())
    model = pyfunc.load_model("model")
    expected = [vars(answer) for answer in xhate_ray.load(FORMAT_1 / "export").predict(TEXTS)]

    def served(body, kind="application/json"):
        content = body if isinstance(body, str) else json.dumps(body)
        reply = invocations(content, kind, model, model.metadata.get_input_schema()).response
        return json.loads(reply, parse_constant=pytest.fail)["predictions"]

    frame = pd.DataFrame(RECORDS, index=[5, 3, 3])
    for body in (
        {"inputs": TEXTS},
        {"inputs": TEXTS, "params": {"language": ""}},
        {"inputs": {"id": [1, 2, 3], "text": TEXTS}},
        {"inputs": RECORDS},
        {"instances": RECORDS},
        {"dataframe_records": RECORDS},
        {"dataframe_split": {"columns": ["body"], "data": [[text] for text in TEXTS]}},
    ):
        assert served(body) == json.loads(json.dumps(expected))
    assert served(frame.to_csv(index=False), "text/csv") == served({"inputs": TEXTS})
    assert served({"inputs": []}) == []
    assert len(served({"inputs": "good day"})) == len(model.predict("good day")) == 1
    assert model.predict(TEXTS).to_dict("records") == expected
    assert model.predict(frame).index.tolist() == [5, 3, 3]
    with pytest.raises(MlflowException, match='This one has "id", "body"'):
        served({"dataframe_records": [{"id": "a", "body": "good day"}]})
