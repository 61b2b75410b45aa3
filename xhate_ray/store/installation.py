"""Which code and libraries this process runs, so that nodes can be compared."""

import platform
from functools import cache
from importlib import metadata
from pathlib import Path

from xhate_ray.files import digest_files

_LIBRARIES = ("torch", "transformers", "tokenizers", "accelerate", "numpy", "datasets", "sentencex")


@cache
def code_digest() -> str:
    return digest_files(Path(__file__).parents[1].rglob("*.py"))[:12]


@cache
def versions() -> dict[str, str]:
    return {
        "code": code_digest(),
        "python": ".".join(platform.python_version_tuple()[:2]),
        **{name: metadata.version(name) for name in _LIBRARIES},
    }
