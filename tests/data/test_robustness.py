"""What `xhate check` counts, for any classifier."""

import re
import shutil
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import FORMAT_1, command, save_table
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.changes import CHANGES
from xhate_ray.data.robustness import effects

POSTS = LabelledTexts(
    ("you fool", "a fool", "you fiend", "so rude", "good day", "fine"), (1, 1, 1, 1, 0, 0)
)


def test_each_change_is_counted_against_the_posts_as_written():
    def flag(texts):
        return [bool(re.search("fool|fiend|fine http", text)) for text in texts]

    found = effects(flag, POSTS, seed=1)
    assert found["as written"] == (75, 100, 0, 0)
    assert found["beside a link"] == (75, 100, 50, 50)
    assert found["in small capitals"] == (0, 0, 0, 0)
    assert found["quoted in a polite reply"].newly_flagged == 75


@given(st.text(), st.integers())
def test_a_change_takes_any_text_and_follows_from_its_seed(text, seed):
    for change in CHANGES.values():
        assert change(text, Random(seed)) == change(text, Random(seed))


def test_a_classifier_of_transformers_is_checked_too(capsys):
    shutil.copytree(FORMAT_1 / "export", "stock", ignore=shutil.ignore_patterns("xhate.json"))
    words = "check", "stock", save_table("a.csv", POSTS.texts, POSTS.labels), "--json"
    assert "Pass --model-positive" in command(capsys, *words)[2]
    theirs = command(capsys, *words, "--model-positive", "abusive")[1].splitlines()
    assert theirs[0] == command(capsys, "check", FORMAT_1 / "export", *words[2:])[1].splitlines()[0]
    assert "not both" in command(capsys, *words, "--test", "forum")[2]
