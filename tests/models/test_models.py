"""Which pretrained models are taken, which are refused before the sweep, and how they export."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.helpers import PROJECT, command
from tests.sweeps import run_here
from tests.tiny import save_tiny_model, save_untried_model, tiny_tokenizer, tried
from xhate_ray import XhateError, pretrained
from xhate_ray.data.benchmarks import sample
from xhate_ray.models.loading import load_encoder, load_tokenizer
from xhate_ray.models.translation import translate
from xhate_ray.schedule import model_check
from xhate_ray.training.tryout import try_model

TEST = "reviews.tr.test"
OWN_NAMES = {"hidden_dim": ..., "intermediate_size": ..., "max_position_embeddings": ...}
T5 = {"d_kv": 8, "d_ff": 32, "num_decoder_layers": 2, "decoder_start_token_id": 1, **OWN_NAMES}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "base"


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("gpt2", {}, "does not see a text's last word"),
        ("llama", {"num_key_value_heads": 2}, "does not see a text's last word"),
        ("bert", {"is_decoder": True}, "does not see a text's last word"),
        ("t5", T5, "t5 is an encoder-decoder"),
        ("fnet", {}, "reads a batch's padding"),
        ("bert", {"vocab_size": 100}, "tokens and its embeddings 100 rows"),
    ],
)
def test_a_model_that_would_fail_late_or_learn_nothing_is_refused(kind, settings, cause, folder):
    with pytest.raises(XhateError, match=cause):
        try_model(save_untried_model(kind, folder, **settings), mlm=False)


def test_one_added_token_without_a_row_is_refused_by_name(folder):
    tokenizer = tiny_tokenizer()
    rows = len(tokenizer)
    tokenizer.add_tokens(["@USER"])
    save_untried_model("bert", folder, tokenizer=tokenizer, vocab_size=rows)
    with pytest.raises(XhateError, match=rf"@USER.*resize_token_embeddings\({rows + 1}\)"):
        try_model(folder, mlm=False)


def test_a_tokenizer_that_gives_an_empty_text_no_token_is_refused(folder):
    save_untried_model("bert", folder, tokenizer=tiny_tokenizer("$A"))
    with pytest.raises(XhateError, match="adds no token"):
        try_model(folder, mlm=False)


def test_what_mlm_needs_is_asked_only_of_a_model_that_is_adapted(folder):
    tried(save_untried_model("bert", folder, tokenizer=tiny_tokenizer(mask_token=None)), mlm=False)
    with pytest.raises(XhateError, match=r"no mask token.*--mlm none"):
        try_model(folder, mlm=True)


@pytest.mark.parametrize("kind", ["albert", "deberta-v2", "mpnet", "modernbert"])
def test_other_encoders_pass(kind, folder):
    ids = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0)
    save_tiny_model(kind, folder, embedding_size=16, **ids)
    model_check.check_model(pretrained.inspect(str(folder), folder), mlm=True)


@pytest.mark.slow
def test_the_check_names_the_model_and_leaves_the_driver_without_torch(folder):
    save_untried_model("gpt2", folder)
    script = (
        "import sys; sys.modules['torch'] = None; from pathlib import Path;"
        "from xhate_ray import pretrained; from xhate_ray.schedule.model_check import check_model;"
        "check_model(pretrained.inspect(sys.argv[1], Path(sys.argv[1])))"
    )
    environment = os.environ | {"PYTHONPATH": str(PROJECT)}
    words = [sys.executable, "-c", script, folder]
    said = subprocess.run(words, capture_output=True, text=True, env=environment).stderr
    assert f"XhateError: model {folder} cannot be used: this gpt2 model's first token" in said


def test_a_model_is_tried_once_for_each_revision(folder, monkeypatch):
    tries = []
    monkeypatch.setattr(model_check, "_problem", lambda folder, mlm: tries.append(mlm))
    save_untried_model("bert", folder, layer_norm_eps=1e-7)
    for mlm in (False, False, True, True, False):
        model_check.check_model(pretrained.inspect(str(folder), folder), mlm)
    save_untried_model("bert", folder, layer_norm_eps=1e-8)
    model_check.check_model(pretrained.inspect(str(folder), folder))
    assert tries == [False, True, False]


def test_xlnet_learns(tiny, folder):
    tokenizer = tiny_tokenizer("$A </s> <s>", padding_side="left")
    sizes = {"d_head": 8, "d_inner": 32, "dropout": 0.0, **OWN_NAMES}
    tried(save_untried_model("xlnet", folder, tokenizer=tokenizer, **sizes), mlm=False)
    run = run_here(tiny, models=folder, lr=1e-2, max_evaluations=8)[0]
    curve = run.folder.record(run.plan.candidates[0]).training.curve
    assert curve[-1]["train/loss"] < curve[0]["train/loss"] / 2


def test_mlm_keeps_the_pretrained_pooler(tiny, folder):
    tried(save_untried_model("bert", folder, transformers.AutoModelForPreTraining))
    run = run_here(tiny, at_most=2, models=folder, mlm="filt")[0]
    adapted = run.folder.adapted_model(run.plan.mlm_runs[0])
    before, after = (load_encoder(one, with_pooler=True) for one in (folder, adapted))
    torch.testing.assert_close(after.pooler.state_dict(), before.pooler.state_dict())
    assert not torch.equal(*(m.encoder.layer[0].output.dense.weight for m in (before, after)))


def save_bertweet(folder):
    """Its vocabulary is two files of lines that end in a count. A word merges from the left."""
    words = sorted(set((sample.FOLDER / "train.tsv").read_text(encoding="utf-8").split()))[:300]
    merges = {}
    for word in words:
        letters = [*word[:-1], f"{word[-1]}</w>"]
        merges |= {f"{word[:i]} {letters[i]} 1\n": None for i in range(1, len(word))}
    pieces = [*words, *sorted({f"{word[:i]}@@" for word in words for i in range(1, len(word))})]
    settings = {"tokenizer_class": "BertweetTokenizer"}
    save_untried_model("roberta", folder, transformers.AutoModelForMaskedLM, **settings)
    for path in folder.glob("tokenizer*"):
        path.unlink()
    (folder / "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in pieces), encoding="utf-8")
    (folder / "bpe.codes").write_text("".join(merges), encoding="utf-8")
    return folder


def with_tokenizer(template="<s> $A </s>", **settings):
    tokenizer = lambda: tiny_tokenizer(template, **settings)  # noqa: E731
    return lambda folder: save_untried_model("bert", folder, tokenizer=tokenizer())


def save_six_labels(folder):
    labels = {"id2label": dict(enumerate("uvwxyz")), "problem_type": "multi_label_classification"}
    classifier = transformers.AutoModelForSequenceClassification
    return save_untried_model("roberta", folder, classifier, dtype="float16", **labels)


WITH_TYPES = ["input_ids", "token_type_ids", "attention_mask"]


@pytest.mark.parametrize(
    ("save", "mlm"),
    [
        (with_tokenizer(padding_side="left"), "none"),
        (with_tokenizer(pad_token=None), "none"),
        (with_tokenizer(model_input_names=["input_ids"]), "none"),
        (with_tokenizer("<s> $A:1 </s>:1", model_input_names=WITH_TYPES), "none"),
        (save_six_labels, "none"),
        (save_bertweet, "none"),
        (save_bertweet, "rand"),
    ],
    ids=["left", "no pad", "no mask", "types", "six labels", "bertweet", "adapted bertweet"],
)
def test_a_pipeline_gives_the_stored_answers_alone_and_in_a_batch(save, mlm, brief, folder, capsys):
    run = run_here(brief, models=tried(save(folder)), mlm=mlm, out="out")[0]
    code, _, error = command(capsys, "export", "out", "model", "--force")
    assert code == 0, error
    texts = list(run.folder.texts("forum.en.test").texts)
    stored = run.folder.probabilities(run.plan.candidates[0], "forum.en.test")
    classify = transformers.pipeline("text-classification", "model", top_k=None, truncation=True)
    for batch_size in (1, 16):
        answers = classify(texts, batch_size=batch_size)
        found = [one["score"] for answer in answers for one in answer if one["label"] == "abusive"]
        np.testing.assert_allclose(found, stored, atol=5e-5)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """It serves `folder` as some/model, into an empty cache."""
    import huggingface_hub

    repository = tmp_path / "hub" / "models--some--model"
    snapshot = repository / "snapshots" / ("c" * 40)

    def model_info(hub_id, revision):
        assert revision in (None, snapshot.name)
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=n) for n in os.listdir(folder)])

    def snapshot_download(hub_id, revision, allow_patterns):
        for path in (snapshot, repository / "refs"):
            path.mkdir(parents=True, exist_ok=True)
        (repository / "refs" / "main").write_text(snapshot.name)
        for name in allow_patterns:
            shutil.copy(folder / name, snapshot)
        return snapshot

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return snapshot


def test_bpe_codes_are_fetched_even_if_the_rest_is_cached(folder, hub):
    save_bertweet(folder)
    (pretrained.fetch("some/model") / "bpe.codes").unlink()
    assert not pretrained.find("some/model")
    assert load_tokenizer(pretrained.fetch("some/model")).bpe_ranks


def test_a_damaged_file_in_the_hubs_cache_comes_with_the_command_that_mends_it(folder, hub):
    save_untried_model("bert", folder)
    os.truncate(pretrained.fetch("some/model") / "model.safetensors", 500)
    with pytest.raises(XhateError, match=r"hf download some/model model\.safetensors .*--force"):
        pretrained.inspect("some/model", hub)


def pickle_weights(folder, **more):
    weights = load_file(folder / "model.safetensors")
    torch.save(weights | more, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    return weights


@pytest.mark.slow
def test_a_pickle_is_fetched_only_on_request_and_its_revision_carries_the_consent(folder, hub):
    weights = pickle_weights(save_untried_model("bert", folder))
    with pytest.raises(XhateError, match="--allow-pickle"):
        pretrained.fetch("some/model")
    assert not hub.exists()
    found = pretrained.fetch("some/model", allow_pickle=True)
    model = pretrained.inspect("some/model", found, allow_pickle=True)
    torch.testing.assert_close(load_encoder(found, with_pooler=True).state_dict(), weights)
    assert pretrained.find(model.location, model.revision)
    assert pretrained.fetch(model.location, model.revision) == found
    with pytest.raises(XhateError, match="--allow-pickle"):
        pretrained.fetch("some/model")


def test_safetensors_are_fetched_in_the_place_of_a_pickle_beside_them(folder, hub):
    (save_untried_model("bert", folder) / "pytorch_model.bin").write_text("never read")
    assert not (pretrained.fetch("some/model", allow_pickle=True) / "pytorch_model.bin").exists()


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, (os.path.abspath("made"),)


@pytest.mark.slow
def test_an_allowed_pickle_still_runs_no_code(folder):
    pickle_weights(save_untried_model("bert", folder), extra=MakesFolder())
    with pytest.raises(XhateError, match=r"pytorch_model\.bin .*more than plain weights"):
        pretrained.fetch(str(folder), allow_pickle=True)
    assert not Path("made").exists()


def change_config(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_no_setting_of_a_model_leads_the_loader_to_a_pickle(folder, monkeypatch):
    weights = pickle_weights(save_untried_model("bert", folder))
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("it was unpickled"))
    index = {"weight_map": dict.fromkeys(weights, "pytorch_model.bin")}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(XhateError, match="pickled weights"):
        load_encoder(folder)
    save_file(weights, folder / "model.safetensors")
    (folder / "pytorch_model.bin").rename(folder / "adapter_model.bin")
    change_config(folder, transformers_weights="adapter_model.bin")
    assert load_encoder(folder)


def test_a_models_own_code_is_not_run_and_its_choice_of_kernel_is_passed_over(folder):
    save_untried_model("bert", folder)
    change_config(folder, attn_implementation="kernels-community/flash-attn2")
    assert load_encoder(folder).config._attn_implementation == "sdpa"
    change_config(folder, model_type="homemade", auto_map={"AutoConfig": "code.Config"})
    with pytest.raises(XhateError, match="needs code of its own"):
        load_encoder(folder)


def test_nothing_asks_the_hub_for_kernels_when_the_device_is_cuda(
    brief, folder, capsys, monkeypatch
):
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_device_type", lambda *_: "cuda")
    run_here(brief, mlm="filt", out="out")
    assert command(capsys, "export", "out", "model", "--force")[0] == 0
    Path("texts.txt").write_text("a calm reply\n")
    code, said, _ = command(capsys, "predict", "model", "texts.txt", "--json")
    assert (code, json.loads(said)["text"]) == (0, "a calm reply")
    save_untried_model("t5", folder, transformers.AutoModelForSeq2SeqLM, dense_act_fn="gelu", **T5)
    assert len(translate(folder, ["you", "idea"], "de", "", None)) == 2


def test_only_the_loader_calls_from_pretrained():
    sources = [*PROJECT.glob("xhate_ray/**/*.py"), *PROJECT.glob("benchmarks/*.py")]
    callers = [path.name for path in sources if ".from_pretrained(" in path.read_text("utf-8")]
    assert callers == ["loading.py"]


@pytest.mark.slow
def test_an_allowed_pickle_trains_and_exports_without_being_allowed_again(brief, folder, capsys):
    pickle_weights(save_untried_model("bert", folder))
    with pytest.raises(XhateError, match="--allow-pickle"):
        run_here(brief, models=folder, out="out")
    copy = pretrained.fetch(str(folder), allow_pickle=True)
    try_model(copy, mlm=False)
    model_check.remember_pass(pretrained.inspect(str(folder), copy), mlm=False)
    run_here(brief, models=folder, allow_pickle=True, out="out")
    code, _, error = command(capsys, "export", "out", "model", "--force")
    assert code == 0, error
    assert Path("model/model.safetensors").exists()
