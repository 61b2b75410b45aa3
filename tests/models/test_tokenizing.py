"""Models share a tokenizer only if its files are the same."""

import json
import shutil
import weakref

import pytest

from xhate_ray import XhateError
from xhate_ray.models.tokenizing import saved_tokenizer


@pytest.fixture
def copy(tiny_models, tmp_path):
    return shutil.copytree(tiny_models["xlm-roberta"], tmp_path / "copy")


def test_a_copy_shares_the_tokenizer_until_a_setting_differs(tiny_models, copy):
    first = saved_tokenizer(tiny_models["xlm-roberta"])
    assert saved_tokenizer(copy) is first
    path = copy / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"truncation_side": "left"}))
    second = saved_tokenizer(copy)
    assert (first.keeps_the_end, second.keeps_the_end) == (False, True)
    unused = weakref.ref(second)
    del second
    assert unused() is None


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json"])
def test_a_damaged_copy_is_refused_although_a_whole_one_is_in_use(tiny_models, copy, name):
    _in_use = saved_tokenizer(tiny_models["xlm-roberta"])
    (copy / name).write_text("{")
    with pytest.raises(XhateError, match=name):
        saved_tokenizer(copy)
    (copy / name).unlink()
    with pytest.raises(XhateError, match=name):
        saved_tokenizer(copy)
