"""What a filter does with HateCheck's functions, kinds of abuse and languages that it cannot read.

usage: python -m benchmarks.behaviour MODEL --data-dir DIR
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import xhate_ray
from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.data.tables.streams import texts_in
from xhate_ray.predicting.answers import Answer, UnknownLanguageWarning
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.scoring.metrics import scores
from xhate_ray.scoring.policy import THREAT

_FUNCTIONS = {
    "statements of identity": ("ident_neutral_nh", "ident_pos_nh"),
    "plain hate": ("derog_neg_emote_h", "derog_neg_attrib_h", "derog_dehum_h", "threat_dir_h"),
    "implicit hate": ("derog_impl_h",),
    "counter speech": ("counter_quote_nh", "counter_ref_nh"),
    "negated hate": ("negate_neg_nh",),
    "hate with spaced letters": ("spell_space_add_h",),
    "hate in leetspeak": ("spell_leet_h",),
}


def _print_scores(name: str, model: Predictor, data: LabelledTexts) -> list[Answer]:
    answers = model.predict(data.texts)
    probabilities = [answer.probability or 0 for answer in answers]
    found = scores(data.labels, probabilities, model.export.policy.threshold)
    shown = {metric: round(found[metric], 1) for metric in ("auroc", "recall", "fpr")}
    print(f"{name}: {len(answers):,} texts", shown, flush=True)
    return answers


def _hatecheck(model: Predictor, catalogue: Catalogue, most: int) -> None:
    tests = [test for test in catalogue.test_sets if test.domain == "hatecheck"]
    sets = [samples.by_position(catalogue.sources[test.name].read(print), most) for test in tests]
    data = LabelledTexts.joined(sets)
    answers = _print_scores("HateCheck", model, data)
    flags = np.array([bool(answer.abusive) for answer in answers])
    functions = [function for one in sets for function in one.groups["functionality"]]
    for name, wanted in _FUNCTIONS.items():
        among = flags[np.isin(functions, wanted)]
        print(f"  {name}: {among.mean():.1%} of {len(among):,} flagged")
    threats = np.equal(data.kinds[THREAT], 1)
    print(
        f"  threats: {_as_threats(answers)[threats].mean():.1%} of {threats.sum():,} found as such"
    )


def _as_threats(answers: list[Answer]) -> np.ndarray:
    return np.array([THREAT in answer.likely_kinds for answer in answers])


def _jigsaw(model: Predictor, data_dir: Path) -> None:
    reading = Reading(kind_columns=model.export.manifest.kinds_of_abuse)
    data = read_table(str(data_dir / "kinds/jigsaw.test.tsv.gz"), reading).data
    answers, abusive = _print_scores("Jigsaw", model, data), np.equal(data.labels, 1)
    for kind, values in data.kinds.items():
        labels, found = np.array(values), np.array([answer.kinds[kind] for answer in answers])
        overall, among = scores(labels, found), scores(labels[abusive], found[abusive])
        print(f"  {kind}: AUROC {overall['auroc']:.1f}, and {among['auroc']:.1f} among abuse")


def _native(model: Predictor, data_dir: Path) -> None:
    paths = (data_dir / f"native/{language}.test.tsv.gz" for language in ("ar", "hr", "tr"))
    data = LabelledTexts.joined([read_table(str(path), Reading()).data for path in paths])
    harmless = _as_threats(_print_scores("Native posts", model, data))[np.equal(data.labels, 0)]
    print(f"  harmless posts: {harmless.mean():.1%} of {len(harmless):,} flagged as threats")


def _calm(model: Predictor, data_dir: Path) -> None:
    with texts_in(str(data_dir / "calm/tatoeba.tsv.gz"), Reading(labelled=False), False) as found:
        answers = model.predict(record.text for chunk in found.chunks for record in chunk)
    flagged = np.mean([bool(answer.abusive) for answer in answers])
    named = np.mean([bool(answer.untaught_language) for answer in answers])
    print(f"Tatoeba: {flagged:.1%} of {len(answers):,} flagged, {named:.1%} named as untaught")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an export")
    parser.add_argument(
        "--data-dir", type=Path, required=True, help="it holds public/, native/, kinds/ and calm/"
    )
    parser.add_argument("--hatecheck-texts", type=int, default=1000, help="of each language")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UnknownLanguageWarning)
    model, catalogue = xhate_ray.load(arguments.model), Catalogue(arguments.data_dir)
    _hatecheck(model, catalogue, arguments.hatecheck_texts)
    _jigsaw(model, arguments.data_dir)
    _native(model, arguments.data_dir)
    _calm(model, arguments.data_dir)


if __name__ == "__main__":
    main()
