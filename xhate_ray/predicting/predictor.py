"""Run an exported model. The command, the server and the registry all answer through this."""

import itertools
import pickle
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from xhate_ray.models.tokenizing import TOKENIZER, StockTokenizer, saved_tokenizer
from xhate_ray.predicting.answers import (
    Answer,
    Answered,
    LanguageTally,
    Sentence,
    UnknownLanguageWarning,
)
from xhate_ray.predicting.exports import Export
from xhate_ray.predicting.inputs import texts_of
from xhate_ray.predicting.manifest import EXACT, Manifest
from xhate_ray.predicting.networks import choose_device, load_networks
from xhate_ray.process import progress
from xhate_ray.reading.cutter import Cutter, post_of
from xhate_ray.reading.languages import code_of, name_if_other
from xhate_ray.reading.passages import QUOTED, WINDOW, Passage, Passages
from xhate_ray.reading.pooling import text_probability
from xhate_ray.reading.texts import Place
from xhate_ray.reading.word_lists import Listed
from xhate_ray.scoring.metrics import Floats, Scored
from xhate_ray.scoring.policy import ALLOW, HIDE, REVIEW, Judgement
from xhate_ray.steps import Precision
from xhate_ray.steps.set_names import MIXED

_TEXTS_AT_ONCE, _PASSAGES_ON_A_CPU, _PASSAGES_ON_A_GPU = 512, 256, 1024
_WORD_OR_EMOJI = re.compile(r"[\w\u2600-\U0010ffff]")


@dataclass(frozen=True)
class ReadText:
    text: str
    passages: Passages
    """An empty text has none."""
    language: str = ""
    """The model answers as for this language."""
    is_known: bool = False
    untaught: str = ""
    listed: Listed = field(default_factory=Listed)
    is_all_allowed: bool = False
    """Whether it has no word but those of the list `allow`."""


class Predictor:
    """A loaded export. Several threads may share one."""

    def __init__(
        self, export: Export, precision: Precision = "fp32", device: str | None = None
    ) -> None:
        self.export, self._options = export, (precision, device)
        self.cutter = cutter_for(export.folder, export.manifest)
        self.device = choose_device(export.manifest, precision, device)
        with self.device.in_use():
            self._networks = load_networks(export.folder, export.manifest, self.device)

    def with_policy_of(self, export: Export) -> Self:
        """Return a predictor for an export with the same weights, without loading them again."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), export=export)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the model from its folder."""
        return _loaded_once, (pickle.dumps(self.export), *self._options)

    def predict(self, texts: Iterable[str | None], language: str | None = None) -> list[Answer]:
        """Answer each text. `language` is a code such as "de", if you know it."""
        self.export.check_language(language)
        answers, remaining = [], texts_of(texts)
        while chunk := list(itertools.islice(remaining, _TEXTS_AT_ONCE)):
            answers += self.answers(self.read(chunk, [language] * len(chunk)))
        tally = LanguageTally(self.export, language)
        tally.add(answers)
        if warning := tally.warning():
            warnings.warn(warning, UnknownLanguageWarning, stacklevel=2)
        return answers

    def read(self, texts: Sequence[str], stated: Sequence[str | None]) -> list[ReadText]:
        """Cut each text into passages, and tell its language unless that is `stated`."""
        return read_texts(self.export, self.cutter, texts, stated)

    def answers(self, texts: Sequence[ReadText]) -> list[Answer]:
        return [one.answer for one in self.answers_in_full(texts)]

    def answers_in_full(self, texts: Sequence[ReadText]) -> list[Answered]:
        return [self.answered(text, found) for text, found in self._run(texts)]

    def own_flags(self, language: str, texts: Sequence[str]) -> list[bool]:
        """Return whether each text is flagged for the poster's own words."""
        answers = self.answers(self.read(texts, [language] * len(texts)))
        return [bool(answer.abusive and not answer.quoted) for answer in answers]

    def answered(self, text: ReadText, of_passages: Sequence[Floats]) -> Answered:
        policy = self.export.policy
        if not text.passages.all:
            return Answered(Answer(None, None, 0), [])
        of_spans = _of_spans(text, of_passages)
        judgement = without_quotes = self._judged(text, of_spans, policy.counts_quotes)
        if policy.counts_quotes and max(text.passages.roles) >= QUOTED:
            without_quotes = self._judged(text, of_spans, with_quotes=False)
        is_abusive = judgement.overall.flags.item()
        is_quoted = is_abusive and not without_quotes.overall.flags.item()
        action = REVIEW if policy.reaches(REVIEW, judgement, text.language).item() else ALLOW
        if policy.reaches(HIDE, without_quotes, text.language).item():
            action = HIDE
        entry = text.listed.denied_by(policy.counts_quotes)
        sentences = self._sentences(text, of_spans.mean(axis=1))
        worst = max(sentences, key=lambda sentence: sentence.probability, default=None)
        answer = Answer(
            judgement.abuse.probabilities.item(),
            is_abusive,
            text.passages.windows,
            text.language if text.is_known else None,
            worst.start if worst else None,
            worst.end if worst else None,
            is_quoted if self.cutter.reader.as_displayed else None,
            {name: one.probabilities.item() for name, one in judgement.kinds.items()},
            tuple(name for name, one in judgement.kinds.items() if is_abusive and one.flags.item()),
            text.untaught or None,
            action,
            entry or (text.listed.allowed if action == ALLOW else "") or None,
        )
        return Answered(answer, sentences, judgement)

    def _judged(self, text: ReadText, of_spans: Floats, with_quotes: bool) -> Judgement:
        pooled = self._pooled(text.passages.roles, of_spans, with_quotes)
        is_denied = bool(text.listed.denied_by(with_quotes))
        return self.export.policy.judge(self._as_scored([pooled]), text.language, is_denied)

    def _sentences(self, text: ReadText, of_spans: Floats) -> list[Sentence]:
        """Return each sentence that counts, with its place in the text as it was written."""
        _, roles, places, post = text.passages
        policy = self.export.policy
        spans_of: dict[Place, list[int]] = {}  # A long sentence is scored in parts.
        for span, place in places.items():
            if policy.counts_quotes or roles[span] < QUOTED:
                spans_of.setdefault(place, []).append(span)
        if not (post and spans_of):
            return []
        own = []
        for spans in spans_of.values():
            if roles[spans[0]] % QUOTED == WINDOW:  # The only sentence is scored as its text is.
                own.append(self._pooled([WINDOW] * len(spans), of_spans[spans, None]))
            else:
                own.append(of_spans[spans].max(axis=0).tolist())
        abuse, kinds, _ = policy.judge(self._as_scored(own), text.language)
        sentences = (
            Sentence(
                *place,
                abuse.probabilities[row].item(),
                {name: one.probabilities[row].item() for name, one in kinds.items()},
            )
            for row, place in enumerate(post.as_written([*spans_of]))
        )
        return sorted(sentences, key=lambda one: (one.start, one.end, one.probability))

    def probabilities(self, asked: Sequence[tuple[Passage, str]]) -> list[Floats]:
        """Return the probabilities of each passage in its language: (spans, members, outputs)."""
        passages, names = zip(*asked, strict=True)
        with self.device.in_use():
            each = [one.probabilities(passages, names) for one in self._networks]
        found = np.stack([one.reshape(len(one), -1) for one in each], axis=1)
        return np.split(found, np.cumsum([len(one.spans) for one in passages])[:-1])

    def own_probabilities(self, texts: Sequence[str], language: str = "") -> Floats:
        return self.own_scores(texts, language).abusive

    def own_scores(self, texts: Sequence[str], language: str = "") -> Scored:
        """Return each text's probabilities before any offset. An empty text has them too."""
        own, with_quotes = [], self.export.policy.counts_quotes
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            cut = self.cutter.passages(texts[start : start + _TEXTS_AT_ONCE])
            for text, found in self._run([ReadText("", passages, language) for passages in cut]):
                own.append(self._pooled(text.passages.roles, np.concatenate(found), with_quotes))
        return self._as_scored(own)

    def evidence(self, texts: Sequence[ReadText], with_quotes: bool) -> tuple[Scored, list[bool]]:
        """Return what `Policy.judge` takes: the texts' own scores, and which are denied."""
        pooled = [
            self._pooled(text.passages.roles, _of_spans(text, found), with_quotes)
            for text, found in self._run(texts)
        ]
        return self._as_scored(pooled), [bool(x.listed.denied_by(with_quotes)) for x in texts]

    def _run(self, texts: Sequence[ReadText]) -> Iterator[tuple[ReadText, list[Floats]]]:
        """Yield each text with its passages' probabilities. Equal passages are run only once."""

        def key(passage: Passage, language: str) -> tuple[bytes, bytes, str]:
            head = language if language in self.export.manifest.adapted else ""
            return passage.ids.tobytes(), passage.sentences.tobytes(), head

        asked = {
            key(x, text.language): (x, text.language) for text in texts for x in text.passages.all
        }
        at_once = _PASSAGES_ON_A_CPU if self.device.name == "cpu" else _PASSAGES_ON_A_GPU
        pairs, found = iter(asked.values()), list[Floats]()
        while batch := list(itertools.islice(pairs, at_once)):
            found += self.probabilities(batch)
            progress.advance(len(texts) * len(batch) / len(asked))
        known = dict(zip(asked, found, strict=True))
        for text in texts:
            yield text, [known[key(passage, text.language)] for passage in text.passages.all]

    def _pooled(
        self, roles: Sequence[int], of_spans: Floats, with_quotes: bool = True
    ) -> list[float]:
        """Return a text's probability of abuse, and then that of each kind."""
        outputs = np.moveaxis(of_spans, 2, 0)
        return [text_probability(self.cutter.reader, roles, one, with_quotes) for one in outputs]

    def _as_scored(self, pooled: Sequence[Sequence[float]]) -> Scored:
        return Scored.of_table(pooled, self.export.manifest.kinds_of_abuse)


def _of_spans(text: ReadText, of_passages: Sequence[Floats]) -> Floats:
    of_spans = np.concatenate(of_passages)
    return np.zeros_like(of_spans) if text.is_all_allowed else of_spans


def read_texts(
    export: Export, cutter: Cutter, texts: Sequence[str], stated: Sequence[str | None]
) -> list[ReadText]:
    read, detector, taught = [], export.detector, export.manifest.taught_languages
    checked = [export.word_lists(post_of(cutter.reader, text)) for text in texts]
    cut = cutter.of_posts([post for post, _ in checked])
    for text, (post, listed), passages, code in zip(texts, checked, cut, stated, strict=True):
        if cutter.is_blank(text):
            read.append(ReadText(text, Passages()))
            continue
        language, words = (
            export.known_language(code),
            passages.post.own_words if passages.post else text,
        )
        is_known = bool(language)
        if detector and not language:
            tokens = cutter.own_tokens(passages)
            language, is_known = (
                (detector.stand_in(tokens), False) if code else detector(words, tokens)
            )
        untaught = ""
        if taught and language not in taught:
            is_stated = code and code != MIXED
            untaught = name_if_other(code if is_stated else code_of(words, guesses=False), taught)
        is_all_allowed = bool(listed.allowed) and not _WORD_OR_EMOJI.search(post.text)
        read.append(ReadText(text, passages, language, is_known, untaught, listed, is_all_allowed))
    return read


def cutter_for(folder: Path, manifest: Manifest) -> Cutter:
    first = manifest.members(folder)[0]
    needs_transformers = manifest.runtime == EXACT or not (first / TOKENIZER).is_file()
    tokenizer = StockTokenizer(first) if needs_transformers else saved_tokenizer(first)
    return Cutter(manifest.reader, tokenizer, manifest.max_tokens, manifest.prompt)


@lru_cache(maxsize=1)  # A pool sends the model anew with every task.
def _loaded_once(export: bytes, precision: Precision, device: str | None) -> Predictor:
    return Predictor(pickle.loads(export), precision, device)
