"""All that an export's answers depend on, but its weights and tokenizer."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from xhate_ray.errors import XhateError, unknown
from xhate_ray.files import replacing
from xhate_ray.predicting.manifest import Manifest, read_manifest
from xhate_ray.predicting.policy_file import POLICY, mistake, read_policy
from xhate_ray.pretrained.model_files import damaged
from xhate_ray.reading.cutter import post_of
from xhate_ray.reading.display import without_placeholders
from xhate_ray.reading.languages import Detector, Profile, stated_as
from xhate_ray.reading.word_lists import MOST_WORDS, WordLists, Words, words_of
from xhate_ray.scoring.policy import OF_KINDS, OF_LANGUAGES, Policy
from xhate_ray.steps.set_names import MIXED

PROFILES = "languages.safetensors"
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{1,8})*")


@dataclass(frozen=True)
class Export:
    folder: Path
    manifest: Manifest
    policy: Policy
    profiles: dict[str, Profile] = field(default_factory=dict)

    @cached_property
    def languages(self) -> list[str]:
        """The languages that it was trained on, and those with a head or a policy of their own."""
        manifest = self.manifest
        return list(dict.fromkeys([*manifest.languages, *manifest.adapted, *self.policy.languages]))

    @property
    def detector(self) -> Detector | None:
        method = self.manifest.detector
        return Detector(method, self.languages, self.profiles) if method else None

    @cached_property
    def word_lists(self) -> WordLists:
        allow, deny = (
            self._listed("allow", self.policy.allow),
            self._listed("deny", self.policy.deny),
        )
        if both := [entry for words, entry in deny.items() if words in allow]:
            place = "deny", self.policy.deny.index(both[0])
            raise mistake(self.folder, place, f'"{both[0]}" is in both allow and deny.')
        return WordLists(allow, deny)

    def _listed(self, name: str, entries: tuple[str, ...]) -> dict[Words, str]:
        reader, found = self.manifest.reader, {}
        for index, entry in enumerate(entries):
            read = post_of(reader, entry).text.strip()
            words = words_of(read)
            if not 0 < len(words) <= MOST_WORDS:
                cause = f"an entry of {name} needs 1 to {MOST_WORDS} words that a reader would see."
                raise mistake(self.folder, (name, index), cause)
            if reader.as_displayed and without_placeholders(read) != read:
                cause = f"the model reads all links and handles alike, so {name} cannot name one."
                raise mistake(self.folder, (name, index), cause)
            found[words] = entry
        return found

    def known_language(self, code: str | None) -> str:
        """Return the model's name for a stated language, or an empty string."""
        return stated_as(code, self.languages) if code else ""

    def check_language(self, stated: str | None) -> None:
        """Refuse a language such as "german", which would be answered as an unknown one."""
        code = (stated or "").strip().lower()
        if code in ("", MIXED) or _LANGUAGE_CODE.fullmatch(code) or self.known_language(code):
            return
        known = f" The model knows {', '.join(self.languages)}." if self.languages else ""
        raise XhateError(f'the language "{code[:40]}" is no code such as de or pt-br.{known}')


def read_export(folder: Path) -> Export:
    manifest, policy = read_manifest(folder)
    profiles = _read_profiles(folder / PROFILES) if manifest.detector else {}
    if policy and not (folder / POLICY).exists():
        return Export(folder, manifest, policy, profiles)
    export = Export(folder, manifest, read_policy(folder), profiles)
    _check_policy(export)
    return export


def _check_policy(export: Export) -> None:
    """Refuse what does not fit the model."""
    folder, manifest, policy = export.folder, export.manifest, export.policy
    if not (policy.counts_quotes or manifest.reader.as_displayed):
        raise mistake(
            folder, ["quotes"], "this model does not tell quotes, so it cannot ignore them."
        )
    known = manifest.kinds_of_abuse
    if extra := [name for name in policy.kind_thresholds if name not in known]:
        cause = unknown("kind", extra[0], known) if known else "this model knows no kinds of abuse."
        raise mistake(folder, [OF_KINDS, extra[0]], cause)
    if lacking := [name for name in known if name not in policy.kind_thresholds]:
        raise mistake(folder, [], f"it needs a table [kinds.{lacking[0]}] with a threshold.")
    for name in policy.languages:
        is_its_own = name in (*manifest.languages, *manifest.adapted, *export.profiles)
        if not (is_its_own or _LANGUAGE_CODE.fullmatch(name)):
            cause = f'"{name[:40]}" is no code such as de or pt-br.'
            raise mistake(folder, [OF_LANGUAGES, name], cause)
    _ = export.word_lists


def write_profiles(export: Export) -> None:
    arrays = {
        f"{name}/{key}": np.atleast_1d(value)
        for name, profile in export.profiles.items()
        for key, value in vars(profile).items()
    }
    with replacing(export.folder / PROFILES) as partial:
        save_file(arrays, partial)
        partial.chmod(export.folder.stat().st_mode & 0o666)  # safetensors makes it owner-only.


def _read_profiles(path: Path) -> dict[str, Profile]:
    try:
        arrays, profiles = load_file(path), {}
        for name in sorted({key.rpartition("/")[0] for key in arrays}):
            tokens, counts, least = (
                arrays[f"{name}/{key}"] for key in ("tokens", "counts", "least")
            )
            profiles[name] = Profile(
                tokens, counts, least, bool(arrays.get(f"{name}/decides", True))
            )
    except (OSError, SafetensorError, LookupError) as error:
        raise damaged(path, error) from None
    return profiles
