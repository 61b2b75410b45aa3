"""What a user asks for. Each field is at once a Python argument, a TOML key and an option."""

import os
import re
import reprlib
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import pydantic

from xhate_ray import pretrained
from xhate_ray.data import corpus_sources, cue_lists
from xhate_ray.data.own import OwnData, training_set_name
from xhate_ray.errors import XhateError, unknown
from xhate_ray.files import read_text
from xhate_ray.recipes.known import RECIPES
from xhate_ray.recipes.recipe import Recipe
from xhate_ray.spec.settings import AllSettings
from xhate_ray.steps import slug

FORMAT = 1
PRESETS = {path.stem: path for path in Path(__file__).with_name("presets").glob("*.toml")}
PRESET_PREFIX = "preset:"
"""This names a preset where a folder has the same name."""

MOST_MEGABYTES = 1
# tomllib's time and memory grow with the square of a dotted key's length.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){50}""")


class Experiment(AllSettings):
    """A sweep. The defaults are XHate-999's protocol at its winning point, without MLM.

    Once it is made, each field holds the value that will run, be it stated or implied by another.
    """

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except pydantic.ValidationError as invalid:
            raise XhateError(explain(invalid.errors()[0], Experiment.model_fields)) from None

    def model_post_init(self, context: Any) -> None:
        """Fill in implied values, but not as stated ones, so that `replace` works them out anew."""
        implied = RECIPES[self.recipe].default_values()
        if trained := [training_set_name(entry, self.data) for entry in self.data if entry.train]:
            implied["train"] = tuple(dict.fromkeys(trained))
        if tested := [entry.domain for entry in self.data if entry.is_tested]:
            implied["test"] = tuple(dict.fromkeys(tested))
        for name in implied.keys() - self.model_fields_set:
            self.__dict__[name] = implied[name]
        super().model_post_init(context)

    def conflicts_with(self, new: Mapping[str, Any]) -> dict[str, Any]:
        changes = super().conflicts_with(new)
        still_tested = [one for one in self.mlm_languages if one in self.languages]
        if "languages" in new and still_tested:
            changes["mlm_languages"] = still_tested
        if new.get("recipe") and RECIPES[self.recipe].is_brief:
            changes["mlm"] = None
            if "mlm" not in new:
                changes |= {"corpus": None, "cues": None}
        return changes

    def make_recipe(self) -> Recipe:
        return RECIPES[self.recipe](self)

    def ignored_settings(self) -> list[str]:
        """Return the settings that were changed, but that only other recipes read."""
        others = {name for recipe in RECIPES.values() for name in recipe.Settings.model_fields}
        others -= RECIPES[self.recipe].Settings.model_fields.keys()
        plain = Experiment(recipe=self.recipe)
        changed = (name for name, value in self if value != getattr(plain, name))
        return [name for name in changed if name in others and name in self.model_fields_set]

    def default_set_notices(self) -> list[str]:
        """Say which built-in sets stand beside the user's own data only by default, and why."""
        if not self.data:
            return []
        notices = []
        if "train" not in self.model_fields_set and not any(entry.train for entry in self.data):
            notices.append(
                f"This trains on XHate-999's sets ({', '.join(self.train)}), because no [[data]] "
                "table has a train file and train is not set. Add a train file, or set train."
            )
        has_tests = any(entry.is_tested for entry in self.data)
        if "test" not in self.model_fields_set and not has_tests:
            notices.append(
                f"This tests on XHate-999's sets ({', '.join(self.test)}), because no [[data]] "
                "table has a test file and test is not set. Add a test file, or set test."
            )
        return notices

    def replace(self, /, **settings: Any) -> Self:
        """Return a copy with other settings, and reset old ones that conflict with the new."""
        changed = type(self)(**self.model_dump(exclude_unset=True) | settings)
        stated = changed.model_dump(exclude_unset=True)
        new = {name: value for name, value in settings.items() if value is not None}
        new["recipe"] = changed.recipe if changed.recipe != self.recipe else None
        for name, value in changed.conflicts_with(new).items():
            if name in settings:
                continue
            if value is None:
                stated.pop(name, None)
            else:
                stated[name] = value
        return type(self)(**stated)

    @classmethod
    def load(cls, name_or_file: str | Path) -> Self:
        """Read a preset, or a TOML file. The paths in a file are relative to that file."""
        path = PRESETS.get(str(name_or_file).removeprefix(PRESET_PREFIX), Path(name_or_file))
        if not path.suffix and not path.is_file():
            raise XhateError(f"{unknown('preset', str(path), PRESETS)} Or name a .toml file.")
        return cls.parse(read_text(path, MOST_MEGABYTES), path)

    @classmethod
    def parse(cls, content: str, path: Path) -> Self:
        """Read the TOML of a file that lies, or will lie, at `path`."""
        try:
            settings = _parsed(content)
            if not settings:
                raise XhateError("it sets nothing. `xhate init` writes an experiment.")
            if str(found := settings.pop("format", FORMAT)) != str(FORMAT):
                raise XhateError(f"format is {found!r}; this xhate-ray reads format {FORMAT}.")
            name = slug(path.stem) or "experiment"
            return cls(**{"name": name} | settings).anchored(path.parent)
        except XhateError as error:
            raise XhateError(f"{path}: {error}") from None

    def anchored(self, base: Path = Path()) -> Self:
        """Return a copy with absolute paths and canonical model names, as trials run elsewhere."""

        def absolute(path: str | Path) -> str:
            return os.path.abspath(base / os.path.expanduser(path))

        def entry(text: str, keyword: str) -> str:
            language, place = cue_lists.split_language(text)
            if place != keyword and not place.startswith(corpus_sources.HUB):
                place = absolute(place)
            return f"{language}={place}" if language else place

        for source in self.corpus:
            if not cue_lists.split_language(source)[0]:
                raise XhateError(f"corpus: which language is {source} in? Write LANG={source}.")
        changes: dict[str, Any] = {
            setting: [pretrained.canonical(model, base) for model in getattr(self, setting)]
            for setting in self.model_fields_set & {"models", "english_only", "skip_mlm"}
        }
        changes.update(
            cues=[entry(text, cue_lists.PAPER) for text in self.cues],
            corpus=[entry(text, corpus_sources.SAMPLE) for text in self.corpus],
            data=[own.anchored(base) for own in self.data],
            data_dir=self.data_dir and absolute(self.data_dir),
            out=self.out and absolute(self.out),
        )
        return type(self)(**self.model_dump(exclude_unset=True) | changes)


def _parsed(content: str) -> dict[str, Any]:
    too_deep = XhateError("it is nested too deeply. A setting is a value, or a list of values.")
    if _ENDLESS_KEY.search(content):
        raise too_deep
    try:
        return tomllib.loads(content)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise XhateError(str(error)) from None


_SHORTENED = reprlib.Repr()
_SHORTENED.maxstring = 200


def explain(error: Any, settings: Collection[str]) -> str:
    """Turn one of pydantic's errors into a plain message about a setting."""
    setting, value = error["loc"][0], error["input"]
    if setting == "data" and len(error["loc"]) < 3:
        return "data: each of your data sets is a table under the line [[data]]."
    if setting == "data":
        _, index, key, *_ = error["loc"]
        place = f"[[data]] number {index + 1}"
        if error["type"] == "extra_forbidden":
            above = key in settings
            hint = f"{key} belongs above the first [[data]]." if above else ""
            return f"{place}: {hint or unknown('key', key, OwnData.model_fields)}"
        if error["type"] == "missing":
            return f"{place}: it has no {key}."
        setting = f"{place}, {key}"
    if error["type"] == "extra_forbidden":
        return unknown("setting", setting, settings)
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        return unknown(f"{setting} value", str(value), choices)
    if error["type"] == "too_short":
        return f"{setting}: at least one value is needed."
    if error["type"] == "string_pattern_mismatch":
        return f"{setting}: {value!r} is no name. Use letters a-z and digits, joined by - or _."
    cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{setting}: {_SHORTENED.repr(value)} is not valid: {cause}."
