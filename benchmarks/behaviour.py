"""What an export does with HateCheck's functions. `xhate check` says how it holds up otherwise.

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
from xhate_ray.predicting.answers import UnknownLanguageWarning
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.scoring.metrics import scores

_FUNCTIONS = {
    "statements of identity": ("ident_neutral_nh", "ident_pos_nh"),
    "plain hate": ("derog_neg_emote_h", "derog_neg_attrib_h", "derog_dehum_h", "threat_dir_h"),
    "implicit hate": ("derog_impl_h",),
    "counter speech": ("counter_quote_nh", "counter_ref_nh"),
    "negated hate": ("negate_neg_nh",),
    "hate with spaced letters": ("spell_space_add_h",),
    "hate in leetspeak": ("spell_leet_h",),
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an export")
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds public/")
    parser.add_argument("--hatecheck-texts", type=int, default=4000, help="of each language")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UnknownLanguageWarning)
    model, catalogue = xhate_ray.load(arguments.model), Catalogue(arguments.data_dir)
    _hatecheck(model, catalogue, arguments.hatecheck_texts)


if __name__ == "__main__":
    main()
