"""Name, find and download pretrained models. No torch is needed for any of it."""

import difflib
import json
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from xhate_ray.errors import XhateError, unknown
from xhate_ray.files import digest_files

MBERT = "bert-base-multilingual-cased"
PAPER_MODELS = ("bert-base-cased", "roberta-base", MBERT, "xlm-roberta-base")
DEMO_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_OWNERS = {
    "google-bert": ["bert-base-cased", "bert-base-uncased", "bert-large-cased", MBERT],
    "FacebookAI": ["roberta-base", "roberta-large", "xlm-roberta-base", "xlm-roberta-large"],
    "distilbert": ["distilbert-base-uncased", "distilbert-base-multilingual-cased"],
}
_HUB_IDS = {name: f"{owner}/{name}" for owner, names in _OWNERS.items() for name in names}
_NEEDED_SUFFIXES = (".json", ".safetensors", ".model", ".spm", ".txt")
_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_MLM_HEAD = re.compile(r"lm_head\.|\bpredictions\.|lm_predictions\.|vocab_transform\.|^head\.")
_TYPICAL_ROWS_IN_USE = 50_000


@dataclass(frozen=True)
class Pretrained:
    """What the first run records of a model."""

    location: str
    """A short name, a hub id, or a folder's absolute path."""
    revision: str
    max_tokens: int | None
    has_mlm_head: bool
    bytes: int
    finetuned_bytes: int
    """An estimate: a fine-tune stores only the embedding rows that its data uses."""
    layer_weights: int = 0
    """Those outside the embedding table, which is what a token's time goes by. 0 if unknown."""
    layers: int | None = None


def canonical(model: str, base: Path) -> str:
    """One spelling for each model: a short name, a hub id, or a folder's absolute path."""
    for short, hub_id in _HUB_IDS.items():
        if model.lower() in (short, hub_id.lower()):
            return short
    folder = base / Path(model).expanduser()
    if folder.is_dir() or model.startswith((".", "/", "~")):
        return os.path.abspath(folder)
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", model):
        raise XhateError(
            f"{unknown('model', model, [*_HUB_IDS, DEMO_MODEL])} "
            "Any other model is named as OWNER/NAME on the hub, or by its folder."
        )
    return model


def name_of(location: str) -> str:
    """What tables call a model. A folder goes by its last part, so that it may move."""
    return Path(location).name if is_folder(location) else location


def is_folder(location: str) -> bool:
    return os.path.isabs(location)


def find(location: str, revision: str | None = None) -> Path | None:
    """The model's folder, if this machine has all of it. This never uses the network."""
    if is_folder(location):
        return Path(location) if _lack(Path(location)) is None else None
    from huggingface_hub import try_to_load_from_cache

    hub_id = _HUB_IDS.get(location, location)
    config = try_to_load_from_cache(hub_id, "config.json", revision=revision)
    folder = Path(config).parent if isinstance(config, str) else None
    return folder if folder and _lack(folder) is None else None


def why_absent(location: str) -> str:
    """For a model that `find` did not find."""
    if is_folder(location):
        return f"model folder {location} {_lack(Path(location))}"
    return f"model {location} is not cached here. A run downloads it.{_hint(location)}"


def fetch(location: str, revision: str | None = None) -> Path:
    """The model's folder, downloaded first if need be."""
    if folder := find(location, revision):
        return folder
    if is_folder(location):
        raise XhateError(why_absent(location))
    import huggingface_hub as hub

    hub_id = _HUB_IDS.get(location, location)
    try:
        listed = hub.model_info(hub_id, revision=revision).siblings or []
        names = [file.rfilename for file in listed if "/" not in file.rfilename]
        wanted = [name for name in names if name.endswith(_NEEDED_SUFFIXES)]
        folder = Path(hub.snapshot_download(hub_id, revision=revision, allow_patterns=wanted))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        cause = str(error).strip().partition("\n")[0]
        raise XhateError(
            f"model {hub_id} is not cached and could not be downloaded: {cause}\n"
            f"Check its name and the network, or name a folder that holds it.{_hint(location)}"
        ) from error
    if lack := _lack(folder):
        raise XhateError(f"model {hub_id} {lack}")
    return folder


def inspect(location: str, folder: Path) -> Pretrained:
    from safetensors import SafetensorError, safe_open

    shapes: dict[str, list[int]] = {}
    try:
        config = json.loads((folder / "config.json").read_bytes())
        for path in folder.glob("*.safetensors"):
            with safe_open(path, "numpy") as file:
                shapes |= {name: file.get_slice(name).get_shape() for name in file.offset_keys()}
    except (ValueError, SafetensorError) as error:
        raise XhateError(f"model {location}: a file in {folder} is damaged ({error}).") from error
    table = max(shapes.values(), key=math.prod)
    weights = sum(map(math.prod, shapes.values()))
    unused = max(0, table[0] - _TYPICAL_ROWS_IN_USE) * math.prod(table[1:])
    positions = config.get("max_position_embeddings")
    if positions and config.get("model_type") in ("roberta", "xlm-roberta", "camembert", "mpnet"):
        positions -= config.get("pad_token_id", 1) + 1
    own_files = [path for path in folder.iterdir() if path.name.endswith(_NEEDED_SUFFIXES)]
    return Pretrained(
        location=location,
        revision=digest_files(own_files) if is_folder(location) else folder.name,
        max_tokens=positions,
        has_mlm_head=any(_MLM_HEAD.search(name) for name in shapes),
        bytes=4 * weights,
        finetuned_bytes=4 * (weights - unused),
        layer_weights=weights - sum(math.prod(s) for s in shapes.values() if s == table),
        layers=config.get("num_hidden_layers", config.get("n_layers")),
    )


def _hint(location: str) -> str:
    known = [*_HUB_IDS.values(), DEMO_MODEL]
    if location in _HUB_IDS or location in known:
        return ""
    nearest = difflib.get_close_matches(location, known, n=1, cutoff=0.8)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def _lack(folder: Path) -> str | None:
    """What keeps a folder from being a usable model."""
    if not folder.is_dir():
        return "does not exist."
    if not (folder / "config.json").exists():
        return "has no config.json. Write it with transformers' save_pretrained."
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else []
    if not all((folder / name).exists() for name in set(shards) or ["model.safetensors"]):
        return (
            "has no model.safetensors, and pickled weights are never loaded. "
            "Convert them with transformers' save_pretrained, and name that folder."
        )
    if not any(any(folder.glob(pattern)) for pattern in _TOKENIZER_FILES):
        return "has no tokenizer. Add it with the tokenizer's save_pretrained."
    return None
