"""What an export does with HateCheck's functions, with disguised words, and amid calm text.

usage: python -m benchmarks.behaviour MODEL --data-dir DIR
"""

import argparse
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import xhate_ray
from benchmarks.dilution import joined_posts
from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.predicting.answers import UnknownLanguageWarning
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.scoring.metrics import scores
from xhate_ray.steps.set_names import SetName

_FUNCTIONS = {
    "statements of identity": ("ident_neutral_nh", "ident_pos_nh"),
    "plain hate": ("derog_neg_emote_h", "derog_neg_attrib_h", "derog_dehum_h", "threat_dir_h"),
    "implicit hate": ("derog_impl_h",),
    "counter speech": ("counter_quote_nh", "counter_ref_nh"),
    "negated hate": ("negate_neg_nh",),
    "hate with spaced letters": ("spell_space_add_h",),
    "hate in leetspeak": ("spell_leet_h",),
}
_LEET = str.maketrans("aeio", "4310")
_DISGUISES: dict[str, Callable[[str], str]] = {
    "as written": str,
    "spaced letters": " ".join,
    "leetspeak": lambda word: word.translate(_LEET),
}


def _print_scores(name: str, model: Predictor, data: LabelledTexts) -> np.ndarray:
    answers = model.predict(data.texts)
    probabilities = [answer.probability or 0 for answer in answers]
    found = scores(data.labels, probabilities, model.export.policy.threshold)
    shown = {metric: round(found[metric], 1) for metric in ("auroc", "recall", "fpr")}
    print(f"{name}: {len(answers):,} texts", shown, flush=True)
    return np.array([bool(answer.abusive) for answer in answers])


def _hatecheck(model: Predictor, catalogue: Catalogue, most: int) -> None:
    tests = [test for test in catalogue.test_sets if test.domain == "hatecheck"]
    sets = [samples.by_position(catalogue.sources[test.name].read(print), most) for test in tests]
    flags = _print_scores("HateCheck", model, LabelledTexts.joined(sets))
    functions = [function for one in sets for function in one.groups["functionality"]]
    for name, wanted in _FUNCTIONS.items():
        among = flags[np.isin(functions, wanted)]
        print(f"  {name}: {among.mean():.1%} of {len(among):,} flagged")


def _disguises(model: Predictor, abusive: Sequence[str]) -> None:
    """Disguise every word of four letters or more, since we do not know which one insults."""
    for name, disguise in _DISGUISES.items():
        texts = [
            "  ".join(
                disguise(word) if len(word) > 3 and word.isalpha() else word for word in words
            )
            for words in map(str.split, abusive)
        ]
        found = np.mean([bool(answer.abusive) for answer in model.predict(texts)])
        print(f"{len(texts)} abusive comments, {name}: {found:.1%} found", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an export")
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds wiki_toxic/ too")
    parser.add_argument("--hatecheck-texts", type=int, default=4000, help="of each language")
    parser.add_argument("--posts", type=int, default=300)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UnknownLanguageWarning)
    model, catalogue = xhate_ray.load(arguments.model), Catalogue(arguments.data_dir)
    _hatecheck(model, catalogue, arguments.hatecheck_texts)
    dev = read_table(str(arguments.data_dir / "wiki_toxic" / "dev.tsv.gz"), Reading()).data
    wul = catalogue.sources[SetName("wul.en.test")].read(print)
    for name, comments in ("wiki_toxic's dev set", dev), ("WUL's English test set", wul):
        _print_scores(f"Joined comments of {name}", model, joined_posts(comments, arguments.posts))
    abusive = [text for text, label in zip(dev.texts, dev.labels, strict=True) if label]
    _disguises(model, abusive[: arguments.posts // 2])


if __name__ == "__main__":
    main()
