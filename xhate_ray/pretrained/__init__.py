"""Name, find and download pretrained models. No torch is needed for any of it."""

import difflib
import fnmatch
import math
import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from xhate_ray.errors import XhateError, unknown
from xhate_ray.files import digest_files
from xhate_ray.pretrained import hub, model_files, pickles
from xhate_ray.process import heartbeat

MBERT = "bert-base-multilingual-cased"
PAPER_MODELS = ("bert-base-cased", "roberta-base", MBERT, "xlm-roberta-base")
DEMO_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
QUICK_MODEL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
MEGABYTES = {
    "bert-base-cased": 436,
    "roberta-base": 499,
    MBERT: 714,
    "xlm-roberta-base": 1116,
    DEMO_MODEL: 471,
    QUICK_MODEL: 1112,
}
"""A plan states these sizes of the models' downloads without asking the hub."""

_OWNERS = {
    "google-bert": ["bert-base-cased", "bert-base-uncased", "bert-large-cased", MBERT],
    "FacebookAI": ["roberta-base", "roberta-large", "xlm-roberta-base", "xlm-roberta-large"],
    "distilbert": ["distilbert-base-uncased", "distilbert-base-multilingual-cased"],
}
_HUB_IDS = {name: f"{owner}/{name}" for owner, names in _OWNERS.items() for name in names}
_POSITIONS_FOLLOW_PADDING = {
    *("roberta", "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "camembert", "xmod"),
    *("mpnet", "longformer", "luke", "data2vec-text", "ibert"),
}
_MLM_HEAD = re.compile(r"lm_head\.|\bpredictions\.|lm_predictions\.|vocab_transform\.|^head\.")
_PROMPTS = "config_sentence_transformers.json"
# E5 models state their prompt only in their model cards.
_E5 = re.compile(r"\be5-(small|base|large)(-v2)?$")
# The hub's client ends a stalled download itself, and a trial may wait for another's download.
_DOWNLOAD_SECONDS = 6 * 3600
_TYPICAL_ROWS_IN_USE = 50_000


@dataclass(frozen=True)
class Pretrained:
    """The facts about a model that the first run records."""

    location: str
    """A short name, a hub id, or a folder's absolute path."""
    revision: str
    max_tokens: int | None
    has_mlm_head: bool
    bytes: int
    finetuned_bytes: int
    """The estimated size of a fine-tune, which stores only the embedding rows that it uses."""
    layer_weights: int = 0
    """The number of weights outside the embedding table, which sets the speed. 0 if unknown."""
    layers: int | None = None
    prompt: str = ""
    """The prefix that the model's authors put before a text that is to be classified."""


def canonical(model: str, base: Path) -> str:
    """Return a model's one spelling: a short name, a hub id, or a folder's absolute path."""
    for short, hub_id in _HUB_IDS.items():
        if model.lower() in (short, hub_id.lower()):
            return short
    folder = base / Path(model).expanduser()
    if folder.is_dir() or model.startswith((".", "/", "~")):
        return os.path.abspath(folder)
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", model):
        raise XhateError(
            f"{unknown('model', model, [*_HUB_IDS, DEMO_MODEL, QUICK_MODEL])} "
            "Any other model is named as OWNER/NAME on the hub, or by its folder."
        )
    return model


def name_of(location: str) -> str:
    """Return a model's name in tables. A folder goes by its last part, so that it can be moved."""
    return Path(location).name if is_folder(location) else location


def is_folder(location: str) -> bool:
    return os.path.isabs(location)


def find(location: str, revision: str | None = None) -> Path | None:
    """Return the model's folder, if this machine has all of it. This never uses the network."""
    folder = _whole_folder(location, revision)
    if folder and not is_folder(location) and model_files.is_pickled(folder):
        return folder if _was_allowed(revision) else None  # The hub may have safetensors too.
    return folder


def why_absent(location: str) -> str:
    """Explain why `find` did not find a model."""
    if is_folder(location):
        return f"model folder {location} {model_files.lack(Path(location))}"
    return f"model {location} is not cached here. A run downloads it.{_hint(location)}"


def fetch(location: str, revision: str | None = None, allow_pickle: bool = False) -> Path:
    """Return a folder with the model as safetensors. Download or convert it first if need be."""
    allow_pickle = allow_pickle or _was_allowed(revision)
    if is_folder(location) and model_files.is_pickled(Path(location)) and not allow_pickle:
        raise pickles.refusal(location)
    folder = _whole_folder(location, revision) if allow_pickle else find(location, revision)
    if not folder and is_folder(location):
        raise XhateError(why_absent(location))
    return _unpickled(location, folder or _download(location, revision, allow_pickle), allow_pickle)


def inspect(location: str, folder: Path, allow_pickle: bool = False) -> Pretrained:
    """Read a model's facts from the `folder` that `find` or `fetch` returned."""
    folder = _unpickled(location, folder, allow_pickle)
    config = model_files.read_settings(folder / "config.json")
    shapes: dict[str, list[int]] = {}
    for path in model_files.weight_files(folder):
        shapes |= model_files.weight_shapes(path)
    table = max(shapes.values(), key=math.prod)
    weights = sum(map(math.prod, shapes.values()))
    unused = max(0, table[0] - _TYPICAL_ROWS_IN_USE) * math.prod(table[1:])
    revision = folder.name
    if is_folder(location) and not pickles.is_copy(folder):
        suffixes = model_files.DIGESTED_SUFFIXES
        revision = digest_files(path for path in folder.iterdir() if path.name.endswith(suffixes))
    return Pretrained(
        location=location,
        revision=revision,
        max_tokens=_max_tokens(config),
        has_mlm_head=any(_MLM_HEAD.search(name) for name in shapes),
        bytes=4 * weights,
        finetuned_bytes=4 * (weights - unused),
        layer_weights=weights - sum(math.prod(s) for s in shapes.values() if s == table),
        layers=_count(config, "num_hidden_layers") or _count(config, "n_layers"),
        prompt=_prompt(location, folder),
    )


def fetch_prompt(location: str, folder: Path) -> str | None:
    """Add the file of prompts to a cached model, since plain transformers leaves it out.

    Return why it is unknown whether the model has one, or else None.
    """
    if is_folder(location) or location in (*_HUB_IDS, *MEGABYTES) or (folder / _PROMPTS).exists():
        return None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    commit = _on_hub(folder.name)
    if try_to_load_from_cache(location, _PROMPTS, revision=commit):  # It also notes absent files.
        return None
    try:
        hub.patiently(lambda: hf_hub_download(location, _PROMPTS, revision=commit))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        return hub.cause_of(error)
    return None


def _prompt(location: str, folder: Path) -> str:
    path = folder / _PROMPTS
    settings = model_files.read_settings(path) if path.exists() else {}
    stated = settings.get("prompts")
    prompts = {name.lower(): p for name, p in stated.items()} if isinstance(stated, dict) else {}
    for name in ("classification", str(settings.get("default_prompt_name")).lower(), "query"):
        if prompts.get(name):
            return str(prompts[name])
    return "query: " if _E5.search(location) else ""


def _max_tokens(config: dict[str, Any]) -> int | None:
    positions = _count(config, "max_position_embeddings")
    if positions and str(config.get("model_type")) in _POSITIONS_FOLLOW_PADDING:
        pad_id = _count(config, "pad_token_id")
        positions -= (1 if pad_id is None else pad_id) + 1
    return positions


def _count(config: dict[str, Any], key: str) -> int | None:
    value = config.get(key)
    return value if isinstance(value, int) and value >= 0 else None


def _whole_folder(location: str, revision: str | None) -> Path | None:
    folder = Path(location)
    if not is_folder(location):
        from huggingface_hub import try_to_load_from_cache

        hub_id = _HUB_IDS.get(location, location)
        config = try_to_load_from_cache(hub_id, "config.json", revision=_on_hub(revision))
        if not isinstance(config, str):
            return None
        folder = Path(config).parent
    return None if model_files.lack(folder) else folder


def _download(location: str, revision: str | None, allow_pickle: bool) -> Path:
    from huggingface_hub import model_info, snapshot_download

    hub_id, commit = _HUB_IDS.get(location, location), _on_hub(revision)
    try:
        listed = hub.patiently(lambda: model_info(hub_id, revision=commit)).siblings or []
        names = [file.rfilename for file in listed if "/" not in file.rfilename]
        wanted = [name for name in names if name.endswith(model_files.NEEDED_SUFFIXES)]
        pickled = fnmatch.filter(names, "pytorch_model*.bin")
        if pickled and not fnmatch.filter(names, "model*.safetensors"):
            if not allow_pickle:
                raise pickles.refusal(location)
            wanted += pickled
        with heartbeat.pause(_DOWNLOAD_SECONDS):
            download = partial(snapshot_download, hub_id, revision=commit, allow_patterns=wanted)
            folder = Path(hub.patiently(download))
    except XhateError:
        raise
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        if _whole_folder(location, revision):
            raise pickles.refusal(location) from error
        raise XhateError(
            f"model {hub_id} is not cached and could not be downloaded: {hub.cause_of(error)}\n"
            f"Check its name and the network, or name a folder that holds it.{_hint(location)}"
        ) from error
    if lack := model_files.lack(folder):
        raise XhateError(f"model {hub_id} {lack}")
    return folder


def _unpickled(location: str, folder: Path, allow_pickle: bool) -> Path:
    if not model_files.is_pickled(folder):
        return folder
    if not allow_pickle:
        raise pickles.refusal(location)
    return pickles.safe_copy(folder, None if is_folder(location) else folder.name)


def _was_allowed(revision: str | None) -> bool:
    return revision is not None and revision.endswith(pickles.MARK)


def _on_hub(revision: str | None) -> str | None:
    return revision and revision.removesuffix(pickles.MARK)


def _hint(location: str) -> str:
    known = [*_HUB_IDS.values(), DEMO_MODEL, QUICK_MODEL]
    if location in _HUB_IDS or location in known:
        return ""
    nearest = difflib.get_close_matches(location, known, n=1, cutoff=0.8)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""
