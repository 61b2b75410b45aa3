"""Load pretrained weights and tokenizers from a folder. Nothing here asks the hub."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers

from xhate_ray.errors import XhateError


def load_encoder(folder: Path, with_pooler: bool = False) -> Any:
    """Its `pooler` is None unless it is asked for and the checkpoint has its weights."""
    stock, missing = load(transformers.AutoModel, folder)
    _refuse_untrained(folder, missing)
    if missing or not with_pooler or not hasattr(stock, "pooler"):
        stock.pooler = None
    return stock


def load_masked_lm(folder: Path) -> Any:
    stock, missing = load(transformers.AutoModelForMaskedLM, folder)
    _refuse_untrained(folder, {key for key in missing if key.startswith(stock.base_model_prefix)})
    return stock


@lru_cache(maxsize=1)
def load_tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder)


def load(auto_class: Any, folder: Path) -> tuple[Any, set[str]]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    stock, info = auto_class.from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
    )
    return stock, set(info["missing_keys"])


def _refuse_untrained(folder: Path, missing: set[str]) -> None:
    """transformers would fill missing weights with noise, and training would seem to work."""
    if untrained := sorted(name for name in missing if "pooler" not in name):
        raise XhateError(f"{folder}: the checkpoint lacks weights, such as {untrained[0]}.")
