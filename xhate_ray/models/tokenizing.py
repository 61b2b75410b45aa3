"""Tokenise whole texts, through transformers or through the tokenizers library alone."""

import threading
from collections.abc import Sequence
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import tokenizers

from xhate_ray.files import digest_files
from xhate_ray.pretrained.model_files import damaged, read_settings
from xhate_ray.reading.cutter import Tokenised

TOKENIZER, _SETTINGS = "tokenizer.json", "tokenizer_config.json"


class StockTokenizer:
    """The tokenizer of any model that transformers knows."""

    def __init__(self, folder: Path) -> None:
        from xhate_ray.models.loading import load_tokenizer

        # Bypass the cache, since each call changes the tokenizer's truncation settings.
        self._tokenizer, self._lock = load_tokenizer.__wrapped__(folder), threading.Lock()
        self.keeps_the_end: bool = self._tokenizer.truncation_side == "left"

    def __call__(self, texts: Sequence[str]) -> list[Tokenised]:
        with self._lock:
            encoded = self._tokenizer(
                list(texts),
                truncation=False,
                return_special_tokens_mask=True,
                verbose=False,
            )
        rows = zip(encoded["input_ids"], encoded["special_tokens_mask"], strict=True)
        return [Tokenised(np.array(ids, dtype=np.int32), is_added) for ids, is_added in rows]


class SavedTokenizer:
    """A tokenizer that transformers has saved. It loads without importing transformers."""

    def __init__(self, folder: Path) -> None:
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # The library raises nothing more specific.
            raise damaged(folder / TOKENIZER, error) from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        settings = read_settings(folder / _SETTINGS)
        self._tokenizer.encode_special_tokens = bool(settings.get("split_special_tokens"))
        self.keeps_the_end = settings.get("truncation_side") == "left"

    def __call__(self, texts: Sequence[str]) -> list[Tokenised]:
        return [
            Tokenised(np.array(one.ids, dtype=np.int32), one.special_tokens_mask)
            for one in self._tokenizer.encode_batch(list(texts))
        ]


_in_use = WeakValueDictionary[str, SavedTokenizer]()


def saved_tokenizer(folder: Path) -> SavedTokenizer:
    """Return the folder's tokenizer, which models with the same files share.

    XLM-R's takes 280 MB in small blocks, so each new copy leaves a server's heap more fragmented.
    """
    try:
        digest = digest_files([folder / TOKENIZER, folder / _SETTINGS])
    except OSError as error:
        raise damaged(Path(error.filename or folder), error) from None
    _in_use[digest] = tokenizer = _in_use.get(digest) or SavedTokenizer(folder)
    return tokenizer
