"""Real encoders of a few thousand weights, built on the spot."""

import os
import re

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from xhate_ray import pretrained
from xhate_ray.data.benchmarks import sample
from xhate_ray.models.loading import load_tokenizer
from xhate_ray.schedule.model_check import remember_pass
from xhate_ray.training.tryout import try_model

# No test may depend on what a tiny model happens to learn. Another seed shows those that do.
SEED = int(os.environ.get("XHATE_TEST_SEED", "0"))
PACKED_KINDS = ("bert", "roberta", "xlm-roberta")
KINDS = (*PACKED_KINDS, "distilbert")
SPECIAL = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"}


def tiny_tokenizer(template="<s> $A </s>", **settings):
    text = " ".join(path.read_text(encoding="utf-8") for path in sample.FOLDER.iterdir())
    words = [*SPECIAL.values(), *sorted(set(re.findall(r"\w+|[^\w\s]+", text.lower())))]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=template, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    tokens = {f"{role}_token": token for role, token in SPECIAL.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **tokens | settings)


def save_untried_model(kind, folder, auto=transformers.AutoModel, tokenizer=None, **settings):
    """A setting of `...` is left to the architecture."""
    tokenizer = tokenizer or tiny_tokenizer()
    sizes = {
        "vocab_size": 2500,  # More rows than the tokenizer uses, and than a slice of the MLM loss.
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "hidden_dim": 32,
        "max_position_embeddings": 300,
        "pad_token_id": tokenizer.pad_token_id,
        "initializer_range": 0.2,  # Large enough for attention to matter.
    }
    given = {name: value for name, value in (sizes | settings).items() if value is not ...}
    torch.manual_seed(SEED)
    auto.from_config(transformers.AutoConfig.for_model(kind, **given)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_tiny_model(kind, folder, mlm_head=True, **settings):
    auto = transformers.AutoModelForMaskedLM if mlm_head else transformers.AutoModel
    return tried(save_untried_model(kind, folder, auto, **settings))


def tried(folder, mlm=True):
    """In this process, which spares a sweep's check the start of another."""
    try_model(folder, mlm)
    load_tokenizer.cache_clear()  # A test may go on to change the folder.
    remember_pass(pretrained.inspect(str(folder.absolute()), folder), mlm)
    return folder


def without_dropout(model):
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return model
