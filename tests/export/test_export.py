"""`xhate export` and `xhate predict`."""

import csv
import gzip
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from tests.helpers import FORMAT_1, command
from tests.sweeps import run_made_up, run_once
from tests.tiny import KINDS, save_tiny_model
from xhate_ray.export.choice import choose
from xhate_ray.report.scores.cells import Run
from xhate_ray.report.scores.results import Results

TEST = "reviews.tr.test"  # Its words are among the embedding rows that training left out.


def predicted(capsys, model, texts):
    Path("texts.txt").write_text("\n".join(texts), encoding="utf-8")
    code, said, error = command(capsys, "predict", model, "texts.txt", "--precision", "fp32")
    assert code == 0, error
    return [float(row["probability"]) for row in csv.DictReader(io.StringIO(said))]


def exported(capsys, experiment, **settings):
    """The test texts and their stored probabilities. The folders that made the model are gone."""
    folder = run_once(experiment, out="out", **settings)[0].folder
    assert command(capsys, "export", "out", "model", "--force")[0] == 0
    (cell,) = [cell for cell in Results(folder).zero_shot if cell.test.name == TEST]
    texts = folder.texts(TEST).texts
    shutil.rmtree("out")
    return texts, cell.runs[Run(1)].probabilities


@pytest.mark.parametrize("kind", [*KINDS, "electra"])
def test_an_export_gives_the_stored_probabilities_in_plain_transformers_too(kind, brief, capsys):
    texts, stored = exported(capsys, brief, models=save_tiny_model(kind, Path("base").absolute()))
    shutil.rmtree("base")
    np.testing.assert_allclose(predicted(capsys, "model", texts), stored, atol=2e-6)
    model, info = transformers.AutoModelForSequenceClassification.from_pretrained(
        "model", output_loading_info=True
    )
    assert not any(info.values())
    tokenizer = transformers.AutoTokenizer.from_pretrained("model")
    with torch.no_grad():
        logits = model(
            **tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        ).logits
    np.testing.assert_allclose(logits.softmax(dim=1)[:, 1], stored, atol=2e-5)
    assert (model.config.id2label[1], tokenizer.model_max_length) == ("abusive", 32)
    assert {file.suffix for file in Path("model").iterdir()} == {
        ".json",
        ".safetensors",
        ".md",
        ".toml",
    }


@pytest.mark.parametrize(
    "settings",
    [
        {"head": "onlstm32"},
        {"head": "mean"},
        {"head": "cnn", "folds": 2},
        {"head": "pooler", "mlm": "filt"},
    ],
)
def test_other_heads_ensembles_and_adapted_models_are_exported(settings, brief, capsys):
    texts, stored = exported(capsys, brief, **settings)
    np.testing.assert_allclose(predicted(capsys, "model", texts), stored, atol=2e-6)
    card = Path("model/README.md").read_text(encoding="utf-8")
    assert f"| {TEST} | 40 |" in card
    assert "no benchmark" in card.partition("## Limits")[2]


def test_the_export_is_chosen_on_dev_or_the_user_is_asked(tiny, capsys):
    experiment = tiny.replace(train=["forum", "reviews"], seeds=[1, 2], max_evaluations=1)
    folder = run_once(experiment, out="out")[0].folder
    assert "--train forum or --train reviews" in command(capsys, "export", "out")[2]
    assert 'Did you mean "forum"' in command(capsys, "export", "out", "--train", "form")[2]
    results = Results(folder)
    best = max(results.winners[results.plan.groups[0].identity], key=lambda s: results.dev[s.key])
    said = command(capsys, "export", "out", "--train", "forum", "--force")[1]
    assert f"lr {best.lr:g}, dropout 0.1, batch_size 16, seed {best.seed}." in said
    assert "exists" in command(capsys, "export", "out", "--train", "forum")[2]
    folder.weights(best).unlink()
    assert "were not kept" in command(capsys, "export", "out", "other", "--train", "forum")[2]


def test_predict_reads_tables_keeps_texts_and_never_takes_a_table_for_lines(capsys):
    model = FORMAT_1 / "export"
    Path("a.csv.gz").write_bytes(gzip.compress(b'id;Text\n7;"=1+1\nb"\n8;\n'))
    rows = list(csv.DictReader(io.StringIO(command(capsys, "predict", model, "a.csv.gz")[1])))
    assert [(row["row"], row["text"]) for row in rows] == [("2", "'=1+1\nb"), ("4", "")]
    said = command(capsys, "predict", model, "a.csv.gz", "--json", "--threshold", "0")[1]
    first = json.loads(said.splitlines()[0])
    assert (first["text"], first["abusive"]) == ("=1+1\nb", 1)
    Path("a.txt").write_text("some words\tOTHER\n")
    assert "a.txt, row 1: this looks like a table" in command(capsys, "predict", model, "a.txt")[2]
    assert "words\tOTHER" in command(capsys, "predict", model, "a.txt", "--lines")[1]
    assert "has no xhate.json" in command(capsys, "predict", ".", "a.txt")[2]


@pytest.mark.slow
def test_predict_answers_each_line_of_a_pipe_before_the_next_comes():
    words = [sys.executable, "-m", "xhate_ray", "predict", FORMAT_1 / "export", "--json"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for text in ("first", "", "größer"):
            process.stdin.write(f"{text}\n".encode())
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["text"] == text
    assert process.returncode == 0


def test_of_several_models_the_best_on_dev_is_chosen(tiny, tiny_models):
    for kind, lr in [("bert", 1e-9), ("xlm-roberta", 3e-3), ("roberta", 1e-9)]:
        folder = run_made_up(tiny, models=tiny_models[kind], lr=lr, out="out")[0].folder
    assert choose(Results(folder), {}, None).group.model == "tiny-xlm-roberta"
