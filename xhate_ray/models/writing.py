"""Write weights and tokenizers so that they load as they were."""

import copy
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import Tensor

from xhate_ray.models.loading import load_tokenizer, quiet_transformers
from xhate_ray.process import heartbeat


def save_tensors(
    tensors: dict[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    with _naming(path), heartbeat.transfer(sum(value.nbytes for value in tensors.values())):
        save_file({name: value.cpu() for name, value in tensors.items()}, path, metadata)


@quiet_transformers()
def save_model(stock: Any, target: Path) -> None:
    """Save a transformers model to the folder `target`. This moves the model to the CPU."""
    with _naming(target), heartbeat.transfer(sum(weight.nbytes for weight in stock.parameters())):
        stock.cpu().save_pretrained(target)


@quiet_transformers()
def save_tokenizer(source: Path, target: Path, **settings: Any) -> None:
    """Copy the tokenizer of the folder `source` to `target`, with `settings` changed."""
    tokenizer = copy.deepcopy(load_tokenizer(source))
    for name, value in settings.items():
        setattr(tokenizer, name, value)
        tokenizer.init_kwargs[name] = value
    with _naming(target):
        tokenizer.save_pretrained(target)
        # Some slow tokenizers save files that they cannot load: BERTweet's loses its merges.
        if not tokenizer.is_fast:
            for name in tokenizer.vocab_files_names.values():
                if (source / name).exists() and name != "tokenizer_config.json":
                    shutil.copyfile(source / name, target / name)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn a failed write, also one in a Rust library, into an OSError that names `path`."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    except Exception as error:
        if code := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from error
        raise
