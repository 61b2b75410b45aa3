"""A set's name is typed, and stored as a string."""

import json

from hypothesis import given
from hypothesis import strategies as st

from xhate_ray.files.json_files import codec
from xhate_ray.steps import digest
from xhate_ray.steps.set_names import SetName

WORDS = st.from_regex(r"[a-z0-9][a-z0-9_-]{0,9}", fullmatch=True)


@given(WORDS, st.sampled_from(["train", "dev", "test", "adapt"]), WORDS | st.just(""))
def test_a_name_gives_back_its_parts_after_it_was_stored(domain, part, language):
    language = "" if part in ("train", "dev") else language
    name = SetName.of(domain, part, language)
    stored = codec(SetName).dump_json(name)
    read = codec(SetName).validate_json(stored)
    assert (read.domain, read.part, read.language) == (domain, part, language)
    assert json.loads(stored) == ".".join(filter(None, [domain, language, part]))
    assert digest(name) == digest(json.loads(stored))
