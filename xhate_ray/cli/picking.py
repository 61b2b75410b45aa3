"""`xhate pick`: write the posts that are most worth labelling."""

import hashlib
import heapq
import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xhate_ray.cli import answer_table
from xhate_ray.cli.labelled_posts import is_new, learnt_by
from xhate_ray.cli.parsing import positive
from xhate_ray.cli.predicting import add_model_and_texts, language_code, records_in
from xhate_ray.cli.reading_options import reading_in
from xhate_ray.data.repeats import bare
from xhate_ray.data.tables.columns import plain_name
from xhate_ray.data.tables.reading import Reading
from xhate_ray.data.tables.streams import Record, Texts, texts_in
from xhate_ray.data.tables.values import cell
from xhate_ray.errors import XhateError
from xhate_ray.files import write_text
from xhate_ray.predicting.exports import Export, read_export
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.process import progress
from xhate_ray.reading.texts import cleaned
from xhate_ray.scoring.offsets import logits_of
from xhate_ray.scoring.picking import nearest_to_threshold
from xhate_ray.words import plural

UNSURE, RANDOM = "unsure", "random"
_LABEL = "label"


def add_commands(commands: Any) -> None:
    about = "write the posts that are most worth labelling, with an empty column for the label"
    parser = commands.add_parser("pick", help=about, description=about)
    add_model_and_texts(parser, labelled=False)
    parser.add_argument("--count", type=positive, default=100, metavar="N", help="[%(default)s]")
    about = (
        "unsure: where the model is least sure; a file to evaluate on needs random [%(default)s]"
    )
    parser.add_argument(
        "--by", type=str.lower, choices=[UNSURE, RANDOM], default=UNSURE, help=about
    )
    about = "tables whose texts are labelled already, or are kept for evaluating"
    parser.add_argument(
        "--skip", nargs="+", action="extend", default=[], metavar="FILE", help=about
    )
    parser.add_argument("--out", type=Path, default=Path("to_label.csv"), help="[%(default)s]")
    about = "of the texts [quick and filter tell it themselves]"
    parser.add_argument("--language", type=language_code, default="", help=about)
    parser.set_defaults(command=_pick)


def _pick(arguments: Namespace) -> int:
    export, target = read_export(arguments.model), arguments.out
    export.check_language(arguments.language)
    if os.path.lexists(target):
        raise XhateError(f"{target} exists, and may hold labels. Pass another --out.")
    if target.suffix.lower() != ".csv":
        raise XhateError(f"--out: {target} would be written as CSV. Let its name end in .csv.")
    with records_in(arguments, reading_in(arguments), export) as texts:
        pool = _Pool(texts, export, arguments.skip)
        if arguments.by == RANDOM:
            records = (record for chunk in pool.chunks() for record in chunk)
            picked = heapq.nsmallest(arguments.count, records, key=_place_by_chance)
        else:
            predictor = Predictor(export, arguments.precision, arguments.device)
            with progress.stage("Reading the posts"):
                picked = nearest_to_threshold(_distances(predictor, pool), arguments.count)
    picked = [record for record in picked if _digest(record.text) not in pool.labelled]
    if not picked:
        raise XhateError(f"{arguments.file} has no post that is new.")
    kept = [index for index in range(len(texts.other_columns)) if index not in pool.label_columns]
    names = answer_table.column_names(["text", _LABEL], [texts.other_columns[x] for x in kept])
    # In the order of picking, the model's answers would show through.
    rows = (
        [x.text, "", *(x.others[i] for i in kept)] for x in sorted(picked, key=_place_by_chance)
    )
    write_text(target, answer_table.sheet_text([names, *rows]))
    print(
        f"Wrote {plural(len(picked), 'post')} to {target}. Left out as empty, repeated, labelled "
        f"or learnt: {pool.skipped:,}.\nFill in {_LABEL} with 1 for abusive and 0 for harmless."
    )
    return 0


class _Pool:
    """A file's posts, without those that a label would teach nothing about."""

    def __init__(self, texts: Texts, export: Export, skipped_files: list[str]) -> None:
        self._texts, self._learnt = texts, learnt_by([export.folder])
        names = enumerate(texts.other_columns)
        self.label_columns = [index for index, name in names if plain_name(name) == _LABEL]
        self.labelled, self.skipped = set[bytes](), 0
        for file in skipped_files:
            with texts_in(file, Reading(labelled=False), as_lines=False) as found:
                self.labelled.update(_digest(x.text) for chunk in found.chunks for x in chunk)

    def chunks(self) -> Iterator[list[Record]]:
        met = set[bytes]()
        for chunk in self._texts.chunks:
            new = []
            for record, is_unlearnt in zip(
                chunk, is_new(self._learnt, (x.text for x in chunk)), strict=True
            ):
                digest = _digest(record.text)
                if any(cell(record.others[index]).strip() for index in self.label_columns):
                    self.labelled.add(digest)
                is_taken = digest in met or digest in self.labelled
                if is_unlearnt and not is_taken and cleaned(record.text).strip():
                    new.append(record)
                met.add(digest)
            self.skipped += len(chunk) - len(new)
            yield new


def _distances(predictor: Predictor, pool: _Pool) -> Iterator[tuple[float, Record]]:
    """Go by the threshold of training. Posts near a calibrated one all lie on one side of that."""
    manifest, policy = predictor.export.manifest, predictor.export.policy
    middle = logits_of(manifest.dev_threshold or policy.threshold)
    for chunk in pool.chunks():
        read = predictor.read([one.text for one in chunk], [one.language for one in chunk])
        rows = [row for row, text in enumerate(read) if text.passages.all]
        scored, _ = predictor.evidence([read[row] for row in rows], with_quotes=True)
        for row, logit in zip(rows, logits_of(scored.abusive), strict=True):
            yield float(logit - middle), chunk[row]


def _digest(text: str) -> bytes:
    return hashlib.blake2b(bare(text).encode(errors="replace"), digest_size=8).digest()


def _place_by_chance(record: Record) -> bytes:
    return _digest(record.text)
