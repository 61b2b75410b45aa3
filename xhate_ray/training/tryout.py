"""Try a pretrained model on the CPU, to refuse one that would fail late or learn nothing.

`python -m xhate_ray.training.tryout FOLDER [--mlm]` prints the reason for a refusal.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import nn

from xhate_ray.errors import XhateError
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_config, load_encoder, load_masked_lm, load_tokenizer
from xhate_ray.models.masked_lm import MaskedLm
from xhate_ray.models.pack import Pack
from xhate_ray.models.vocabulary import OnlyRows
from xhate_ray.pretrained.model_files import short_cause
from xhate_ray.training import loop
from xhate_ray.training.batches import Tokens
from xhate_ray.training.classification import Classification, Examples
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.mlm import MaskedModelling, Masking

_USE_AN_ENCODER = "Use an encoder, such as xlm-roberta-base."
_ROUNDING_AT_MOST = 1e-3
_NO_MLM = "Pass --mlm none, or list the model under skip_mlm."


def try_model(folder: Path, mlm: bool) -> None:
    config = load_config(folder)
    if config.is_encoder_decoder:
        raise XhateError(f"{config.model_type} is an encoder-decoder. {_USE_AN_ENCODER}")
    tokenizer = load_tokenizer(folder)
    texts = _texts(tokenizer)
    _try_classifier(folder, tokenizer, texts)
    if mlm:
        _try_mlm(folder, tokenizer, texts)


def _try_classifier(folder: Path, tokenizer: Any, texts: Tokens) -> None:
    encoder = Encoder(load_encoder(folder)).eval()
    _check_vocabulary(tokenizer, encoder.stock.get_input_embeddings().weight.shape[0])
    _check_reading(encoder, texts)
    if not tokenizer("")["input_ids"]:
        raise XhateError(
            "its tokenizer adds no token such as [CLS] to a text, and the heads read that one. "
            "Save the model with the tokenizer that it was trained with."
        )
    _check_padding(encoder, texts)
    examples = Examples(texts, np.arange(len(texts)) % 2)
    task = Classification(examples, examples, len(texts), seed=1)
    with OnlyRows(encoder.stock, task.token_ids()):
        _update(Classifier(encoder, 0.1), task)


def _try_mlm(folder: Path, tokenizer: Any, texts: Tokens) -> None:
    config = load_config(folder)
    if type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        raise XhateError(f"{config.model_type} is no masked language model. {_NO_MLM}")
    if tokenizer.mask_token_id is None:
        raise XhateError(f"its tokenizer has no mask token, which MLM needs. {_NO_MLM}")
    task = MaskedModelling(texts, texts, Masking.of(tokenizer), len(texts), seed=1)
    _update(MaskedLm(load_masked_lm(folder)), task)


def _texts(tokenizer: Any) -> Tokens:
    """Return two texts that differ only in their last word, and a short one that needs padding."""
    # The words are ids, since no sentence is sure to be in every vocabulary.
    ordinary = np.setdiff1d(list(tokenizer.get_vocab().values()), tokenizer.all_special_ids)
    words = ordinary[np.linspace(0, len(ordinary) - 1, 9).astype(int)].tolist()
    frame = tokenizer("a", return_special_tokens_mask=True)
    ids, inside = frame["input_ids"], np.flatnonzero(np.equal(frame["special_tokens_mask"], 0))
    if not len(inside):
        raise XhateError('its tokenizer drops the word "a". Is that the model\'s own tokenizer?')
    before, after = ids[: inside[0]], ids[inside[-1] + 1 :]
    bodies = [*words[1:6], words[0]], [*words[1:6], words[7]], words[1:3]
    return [np.array([*before, *body, *after], dtype=np.int32) for body in bodies]


def _check_vocabulary(tokenizer: Any, rows: int) -> None:
    token, last = max(tokenizer.get_vocab().items(), key=lambda entry: entry[1])
    if last >= rows:
        raise XhateError(
            f"its tokenizer has {last + 1:,} tokens and its embeddings {rows:,} rows, so a text "
            f"with {token!r} would fail. Call resize_token_embeddings({last + 1}) on the "
            "model, and save it again."
        )


@torch.no_grad()
def _check_reading(encoder: Encoder, texts: Tokens) -> None:
    one, other = (encoder(pack, pack.starts) for pack in map(Pack.of, [texts[:1], texts[1:2]]))
    if torch.allclose(one, other, rtol=1e-6, atol=1e-7):
        raise XhateError(
            f"this {encoder.stock.config.model_type} model's first token does not see a text's "
            f"last word, as in a decoder, and the heads read that token. {_USE_AN_ENCODER}"
        )


@torch.no_grad()
def _check_padding(encoder: Encoder, texts: Tokens) -> None:
    packs = Pack.of(texts[-1:]), Pack.of(texts)
    alone, in_batch = (encoder(pack, pack.starts)[-1] for pack in packs)
    if (alone - in_batch).norm() > _ROUNDING_AT_MOST * alone.norm():
        raise XhateError(
            f"this {encoder.stock.config.model_type} model reads a batch's padding, so a text's "
            "answer would depend on the texts beside it. Use another, such as xlm-roberta-base."
        )


def _update(model: nn.Module, task: loop.Task) -> None:
    """Run one update on only the biases and norms: the driver may lack the memory for matrices."""
    for weight in model.parameters():
        weight.requires_grad_(weight.dim() == 1)
    with accelerate(
        Hardware(threads=torch.get_num_threads()), "fp32", lambda _: None
    ) as accelerator:
        state = loop.start(accelerator, model, lr=1e-5)
        loop.update(accelerator, state, task, seed=1)
    if not state.loss_sum.isfinite():
        raise XhateError("its loss is no number. Its weights may be damaged.")


def main(folder: str, *options: str) -> None:
    try:
        try_model(Path(folder), mlm="--mlm" in options)
    except XhateError as error:
        sys.exit(str(error))
    except Exception as error:  # An architecture can fail in any way.
        cause = f"{type(error).__name__}: {short_cause(error)}"
        sys.exit(f"it fails on a batch of texts ({cause}). {_USE_AN_ENCODER}")


if __name__ == "__main__":
    main(*sys.argv[1:])
