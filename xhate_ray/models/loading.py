"""The one place that calls `from_pretrained`. Nothing here asks the hub, or runs a model's code."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file

from xhate_ray.errors import XhateError
from xhate_ray.pretrained import model_files
from xhate_ray.pretrained.model_files import RESTORE, damaged, short_cause
from xhate_ray.process import heartbeat
from xhate_ray.process.environment import environment

_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_TOKENIZER_SETTINGS = ("tokenizer*.json", "vocab.json", "*_tokens*.json", "config.json")
_TOKENIZER_FILES = ("tokenizer*", "*vocab*", "merges.txt", "*.model", "*.spm", "*.codes")


_SETTINGS_LOCK = threading.RLock()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Turn off transformers' logs, progress bars and kernel downloads, only within the block."""
    logging = transformers.logging
    # On a GPU, some layers would download native code, whatever `use_kernels` says.
    with _SETTINGS_LOCK, environment({"USE_HUB_KERNELS": "0"}):
        verbosity = logging.get_verbosity()
        had_bars = logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()


def load_encoder(folder: Path, with_pooler: bool = False, layers: int = 0) -> Any:
    """Load an encoder. Its `pooler` is None unless it is asked for and the checkpoint has one.

    With `layers`, only so many of the lowest are loaded.
    """
    cut: dict[str, Any] = {"num_hidden_layers": layers} if layers else {}
    if layers and (kinds := getattr(load_config(folder), "layer_types", None)):
        cut["layer_types"] = kinds[:layers]
    stock, missing = load(transformers.AutoModel, folder, **cut)
    _refuse_untrained(folder, missing)
    if missing or not with_pooler or not hasattr(stock, "pooler"):
        stock.pooler = None
    return stock


def load_masked_lm(folder: Path) -> Any:
    stock, missing = load(transformers.AutoModelForMaskedLM, folder)
    _refuse_untrained(folder, {key for key in missing if key.startswith(stock.base_model_prefix)})
    return stock


@quiet_transformers()
def load_config(folder: Path) -> Any:
    path = folder / "config.json"
    settings = model_files.read_settings(path)
    kind = settings.get("model_type")
    if "auto_map" in settings and str(kind) not in transformers.CONFIG_MAPPING:
        raise XhateError(f"{path}: this model needs code of its own, which is never run.")
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
    except Exception as error:  # Each architecture checks its settings in its own way.
        raise XhateError(f"{path} cannot be used: {short_cause(error)}.") from error
    if hasattr(config, "transformers_weights"):  # This setting could name a pickle file.
        del config.transformers_weights
    return config


@lru_cache(maxsize=1)
@quiet_transformers()
def load_tokenizer(folder: Path) -> Any:
    """Load a tokenizer that pads on the right, since the heads read each text's first token."""
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, padding_side="right", **_LOCAL
        )
    except Exception as error:  # The tokenizers library raises nothing more specific.
        for path in _matching(folder, _TOKENIZER_SETTINGS):
            model_files.read_settings(path)
        load_config(folder)
        if lack := model_files.lack(folder):
            raise XhateError(f"{folder} {lack}") from error
        raise _bad_tokenizer(folder, short_cause(error)) from error
    # Without its vocabulary, transformers makes a tokenizer to which every word is unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise _bad_tokenizer(folder, "it knows no words")
    return tokenizer


@quiet_transformers()
def load(auto_class: Any, folder: Path, **settings: Any) -> tuple[Any, set[str]]:
    """Return the model, and the names of the weights that the folder lacks."""
    heartbeat.forget_pace()  # The first load also imports the architecture.
    config = load_config(folder)
    config.update(settings)
    if model_files.is_pickled(folder):
        raise XhateError(f"{folder} has pickled weights in the place of model.safetensors.")
    files = model_files.weight_files(folder)
    for path in files:
        model_files.weight_shapes(path)
    with heartbeat.transfer(sum(path.stat().st_size for path in files)):
        return _load_weights(auto_class, folder, config, files)


def _load_weights(
    auto_class: Any, folder: Path, config: Any, files: list[Path]
) -> tuple[Any, set[str]]:
    try:
        stock, info = auto_class.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            use_kernels=False,
            attn_implementation=None,  # A config may name a kernel on the hub.
            ignore_mismatched_sizes=True,  # They are refused below, by name.
            output_loading_info=True,
            **_LOCAL,
        )
    except (ValueError, TypeError, LookupError, ImportError, ArithmeticError) as error:
        cause = short_cause(error)
        raise XhateError(f"{folder / 'config.json'} cannot be used: {cause}.") from error
    if misfits := sorted(name for name, *_ in info["mismatched_keys"]):
        raise XhateError(
            f"{folder / 'config.json'} does not describe the weights beside it, such as "
            f"{misfits[0]}. {RESTORE}"
        )
    missing = set(info["missing_keys"])
    loaded = {name: value for name, value in stock.named_parameters() if name not in missing}
    _refuse_non_numbers(files[0] if len(files) == 1 else folder, loaded, RESTORE)
    return stock, missing


def load_tensors(path: Path, way_out: str = RESTORE) -> dict[str, torch.Tensor]:
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise damaged(path, error, way_out) from None
    with heartbeat.transfer(path.stat().st_size):  # The file is mapped, and read only now.
        _refuse_non_numbers(path, tensors, way_out)
    return tensors


def _refuse_non_numbers(path: Path, tensors: dict[str, torch.Tensor], way_out: str) -> None:
    for name, value in tensors.items():
        if not value.detach().sum().isfinite():
            raise damaged(path, f"{name} holds values that are no numbers", way_out)


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def _bad_tokenizer(folder: Path, cause: str) -> XhateError:
    names = ", ".join(path.name for path in _matching(folder, _TOKENIZER_FILES)) or "none"
    return XhateError(
        f"{folder}: its tokenizer cannot be loaded ({cause}). One of its files is missing or "
        f"damaged; it has {names}. {RESTORE}"
    )


def _refuse_untrained(folder: Path, missing: set[str]) -> None:
    """Raise if the checkpoint lacks weights, which transformers would silently make random."""
    if untrained := sorted(name for name in missing if "pooler" not in name):
        path = model_files.weight_files(folder)[0]
        raise XhateError(f"{path}: the checkpoint lacks weights, such as {untrained[0]}. {RESTORE}")
