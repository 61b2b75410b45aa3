"""Seconds an update, ours beside `transformers.Trainer`, on XLM-R base in batches of 32.

Both get the same batches and precision. The peer pads each batch to its longest text and uses its
fused optimiser. Each runs in a process of its own, so that neither inherits the other's memory
settings. Weights are random, which costs the same. Without --data-dir the token ids are random
too, with the lengths and the vocabulary size of TRAC (or, with --mlm, of Turkish tweets).
With --head the rival is our own linear head, and `added` is the share that the other one adds.
"""

import argparse
import csv
import gzip
import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models

from benchmarks.turns import wait_for_turn
from xhate_ray import pretrained
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.embedder import Embedder
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.heads import HEADS
from xhate_ray.models.masked_lm import MaskedLm
from xhate_ray.models.vocabulary import OnlyRows
from xhate_ray.reading.passages import SENTENCE, WINDOW, Passage, Passages
from xhate_ray.reading.reader import Reader
from xhate_ray.recipes.filter.model import Example, SpanClassification, SpanClassifier
from xhate_ray.steps import GpuPath
from xhate_ray.steps.candidate import LINEAR
from xhate_ray.training import loop
from xhate_ray.training.batches import Tokens, tokenise, training_batch
from xhate_ray.training.classification import Classification, Examples
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.inference import predict, span_vectors
from xhate_ray.training.mlm import MaskedModelling, Masking
from xhate_ray.training.replay import replays_for

BATCH, SEED, LR, VOCABULARY = 32, 1, 1e-5, 250_002
XLM_R: dict[str, Any] = {
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 514,
    "type_vocab_size": 1,
}


@dataclass(frozen=True)
class Contest:
    tokens: Tokens
    mlm: bool
    hardware: Hardware
    precision: Any
    warm_up: int
    updates: int
    gpu_path: GpuPath = "standard"
    head: str = LINEAR

    def batches(self) -> list[Tokens]:
        order = (
            training_batch(len(self.tokens), BATCH, SEED, i)
            for i in range(self.warm_up + self.updates)
        )
        return [[self.tokens[text] for text in batch] for batch in order]

    def tick(self, times: list[float]) -> None:
        """At the end of each update. A GPU is waited for only where the clock is read."""
        if self.hardware.gpu and len(times) + 1 in (self.warm_up, self.warm_up + self.updates):
            torch.cuda.synchronize()
        if len(times) + 1 == self.warm_up:
            wait_for_turn()
        times.append(time.perf_counter())

    def result(self, times: list[float]) -> dict[str, float]:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        seconds = (times[-1] - times[self.warm_up - 1]) / self.updates
        return {"seconds": round(seconds, 5), "peak_gb": round(peak * 1024 / 1e9, 1)}


def ours(contest: Contest) -> dict[str, float]:
    config = transformers.XLMRobertaConfig(**XLM_R)

    def timed(model: Classifier | MaskedLm, task: loop.Task) -> dict[str, float]:
        replays = replays_for(model.encoder, contest.gpu_path) if contest.head == LINEAR else None
        state, times = loop.start(accelerator, model, LR, replays), list[float]()
        for _ in range(contest.warm_up + contest.updates):
            loop.update(accelerator, state, task, SEED)
            contest.tick(times)
        return contest.result(times)

    with accelerate(contest.hardware, contest.precision, print) as accelerator:
        if contest.mlm:
            modelling = MaskedModelling(
                contest.tokens, [], Masking.of(bare_tokenizer()), BATCH, SEED
            )
            return timed(MaskedLm(transformers.XLMRobertaForMaskedLM(config)), modelling)
        examples = Examples(contest.tokens, np.arange(len(contest.tokens)) % 2)
        task = Classification(examples, examples, BATCH, SEED)
        stock = transformers.XLMRobertaModel(config, add_pooling_layer=False)
        with OnlyRows(stock, task.token_ids()):
            return timed(Classifier(Encoder(stock), 0.1, contest.head), task)


def filter_update(contest: Contest) -> dict[str, float]:
    """Time the filter's update, on eight layers and with two sentences in each text."""
    passages = [Passage.of_sentences(np.array_split(ids[:96], 2)) for ids in contest.tokens]
    examples = [
        Example(Passages([passage], [WINDOW, SENTENCE, SENTENCE]), row % 2, 0)
        for row, passage in enumerate(passages)
    ]
    task = SpanClassification(examples, Reader(length_discount=0.1), BATCH, SEED, lambda _: {})
    embedder, times = Embedder(_encoder(layers=8)), list[float]()
    embedder.encoder.freeze(0)
    with accelerate(contest.hardware, contest.precision, print) as accelerator:
        state = loop.start(accelerator, SpanClassifier(embedder, 0, 1, 1), LR)
        for _ in range(contest.warm_up + contest.updates):
            loop.update(accelerator, state, task, SEED)
            contest.tick(times)
    return contest.result(times)


def predicting(contest: Contest, by_vectors: bool) -> dict[str, float]:
    """Time a fine-tune's answers, or else the vectors of `quick` and of the filter."""
    tokens = contest.tokens[: contest.updates * BATCH]
    with accelerate(contest.hardware, contest.precision, print) as accelerator:
        if by_vectors:
            embedder = Embedder(_encoder(layers=8)).to(accelerator.device).eval()
            run: Any = partial(span_vectors, embedder, [*map(Passage, tokens)])
        else:
            model = Classifier(_encoder(layers=12), 0).to(accelerator.device)
            run = partial(predict, model, tokens)
        with accelerator.autocast():
            run()
            wait_for_turn()
            began = time.perf_counter()
            run()
    return {"texts_a_second": round(len(tokens) / (time.perf_counter() - began))}


def _encoder(layers: int) -> Encoder:
    config = transformers.XLMRobertaConfig(**XLM_R, num_hidden_layers=layers)
    return Encoder(transformers.XLMRobertaModel(config, add_pooling_layer=False))


def peer(contest: Contest, compiled: bool = False) -> dict[str, float]:
    torch.set_num_threads(contest.hardware.threads)
    config, times = transformers.XLMRobertaConfig(**XLM_R), list[float]()
    rows: list[dict[str, Any]] = [{"input_ids": t.tolist()} for b in contest.batches() for t in b]
    model: Any
    collator: Any
    if contest.mlm:
        model = transformers.XLMRobertaForMaskedLM(config)
        collator = transformers.DataCollatorForLanguageModeling(bare_tokenizer())
    else:
        model = transformers.XLMRobertaForSequenceClassification(config)
        collator = transformers.DataCollatorWithPadding(bare_tokenizer())
        rows = [row | {"label": index % 2} for index, row in enumerate(rows)]

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            contest.tick(times)

    class InOrder(transformers.Trainer):
        def _get_train_sampler(self, *_: Any) -> Any:
            return torch.utils.data.SequentialSampler(rows)

    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            learning_rate=LR,
            lr_scheduler_type="constant",
            optim="adamw_torch_fused",
            bf16=contest.precision == "bf16",
            use_cpu=not contest.hardware.gpu,
            torch_compile=compiled,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = InOrder(model, arguments, collator, rows, callbacks=[Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return contest.result(times)


def bare_tokenizer() -> Any:
    """XLM-R's size and special ids, which is all that padding and masking ask of a tokenizer."""
    words = ["<s>", "<pad>", "</s>", "<unk>", *map(str, range(4, VOCABULARY - 1)), "<mask>"]
    ids = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    roles = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"}
    special = {f"{role}_token": token for role, token in roles.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=ids, **special)


def real_tokens(data_dir: Path, mlm: bool) -> Tokens:
    if mlm:
        with gzip.open(data_dir / "corpora/tr.txt.gz", "rt", encoding="utf-8") as file:
            texts = tuple(file.read().splitlines())
    else:
        with open(
            data_dir / "xhate/train/XHate999-EN-Trac-train.txt", encoding="utf-8", newline=""
        ) as file:
            texts = tuple(row["text"] for row in csv.DictReader(file, delimiter="\t"))
    return tokenise(pretrained.fetch("xlm-roberta-base"), texts, 128 if mlm else 256)


def random_tokens(mlm: bool) -> Tokens:
    counts = json.loads(Path(__file__).with_name("token_lengths.json").read_text())
    lengths, rng = counts["turkish" if mlm else "trac"], np.random.default_rng(0)
    used = rng.choice(np.arange(4, VOCABULARY - 1), counts["trac_vocabulary"], replace=False)
    each = rng.permutation(np.repeat(np.arange(len(lengths)), lengths))
    return [np.array([0, *rng.choice(used, length - 2), 2], dtype=np.int32) for length in each]


def alone(contestant: Any, *arguments: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        result: dict[str, float] = process.submit(contestant, *arguments).result()
    return result


def contest_here(mlm: bool, data_dir: Path | None = None, precision: Any = "auto") -> Contest:
    hardware = Hardware(torch.cuda.is_available(), torch.get_num_threads())
    tokens = real_tokens(data_dir, mlm) if data_dir else random_tokens(mlm)
    warm_up, updates = (150, 150) if hardware.gpu else (2, 8)
    return Contest(tokens, mlm, hardware, hardware.precision(precision), warm_up, updates)


def peers_of(contest: Contest) -> dict[str, dict[str, float]]:
    peers = {"Trainer": alone(peer, contest)}
    if contest.hardware.gpu:
        peers["Trainer, compiled"] = alone(peer, contest, True)
    return peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--mlm", action="store_true", help="masked language modelling")
    task.add_argument("--head", choices=HEADS, default=LINEAR)
    parser.add_argument("--data-dir", type=Path, help="use the real texts in this folder")
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")
    parser.add_argument("--gpu-path", choices=get_args(GpuPath), default="standard")
    parser.add_argument("--updates", type=int, help="timed updates [8, on a GPU 150]")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    contest = contest_here(options.mlm, options.data_dir, options.precision)
    contest = replace(contest, updates=options.updates or contest.updates)
    mine = alone(ours, replace(contest, gpu_path=options.gpu_path, head=options.head))
    rivals = peers_of(contest) if options.head == LINEAR else {LINEAR: alone(ours, contest)}
    ratio = min(times["seconds"] for times in rivals.values()) / mine["seconds"]
    timed = contest.batches()[contest.warm_up :]
    result = {
        "hardware": contest.hardware.describe(),
        "precision": contest.precision,
        "real_tokens": round(np.mean([sum(map(len, batch)) for batch in timed])),
        "padded_tokens": round(np.mean([len(batch) * max(map(len, batch)) for batch in timed])),
        "ours": mine,
        **rivals,
        **({"added": round(1 / ratio - 1, 2)} if LINEAR in rivals else {"ratio": round(ratio, 2)}),
    }
    lines = (f"{name:<18}{value}" for name, value in result.items())
    print(json.dumps(result) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
