"""XHate-999 (Glavaš, Karan and Vulić 2020). It states no licence, so it is never shipped."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from xhate_ray.data.benchmark import Benchmark, LabelledTexts, TrainSet, Warn, translations
from xhate_ray.data.download import download, git_blob_digest
from xhate_ray.errors import XhateError
from xhate_ray.files import cache_folder

DOMAINS = ("wul", "trac", "gao")
LANGUAGES = ("en", "de", "hr", "ru", "sq", "tr")
RELEASE_URL = (
    "https://raw.githubusercontent.com/codogogo/xhate/a7e4fb4fb161f715bb1b5cfa567a6e44c8441268"
)

_EVAL_EVERY = {"wul": 500, "trac": 100, "gao": 20}


@dataclass(frozen=True)
class ReleasedFile:
    path: Path
    url: str
    blob_digest: str
    rows: int
    downloads: bool

    def why_absent(self) -> str | None:
        if self.path.is_file():
            return None
        if self.downloads:
            return f"{self.path.name} is not here yet. A run downloads it from {self.url}"
        return f"{self.path} is missing. Download it from {self.url}, or leave out --data-dir."

    def read(self, warn: Warn) -> LabelledTexts:
        if self.why_absent():
            download(self.url, self.blob_digest, self.path)
        found = _parse(self.path, self.blob_digest)
        if len(found.texts) != self.rows:
            warn(f"{self.path} has {len(found.texts):,} rows; XHate-999 has {self.rows:,}.")
        return found


def _parse(path: Path, blob_digest: str) -> LabelledTexts:
    import ftfy.bad_codecs  # noqa: F401  Eight files hold emoji as CESU-8, and one cut characters.

    way_out = "Use the file as it was released."
    raw = path.read_bytes()
    errors = "replace" if git_blob_digest(raw) == blob_digest else "strict"
    try:
        content = raw.decode("utf-8-variants", errors).removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise XhateError(f"{path} is not UTF-8. {way_out}") from None
    # In one file a space stands before a text's opening quote.
    reader = csv.reader(io.StringIO(content, newline=""), delimiter="\t", skipinitialspace=True)
    rows = ((reader.line_num, row) for row in reader if any(row))
    texts, labels = [], []
    try:
        header = [name.strip().lower() for name in next(rows, (0, []))[1]]
        if header not in (["text", "label"], ["translation", "label"]):
            raise XhateError(f'{path}: the first line is not "text", a tab and "label". {way_out}')
        for line, row in rows:
            if len(row) != 2 or row[1].strip() not in ("0", "1"):
                raise XhateError(f"{path}, line {line}: not a text, a tab and 0 or 1. {way_out}")
            texts.append(row[0])
            labels.append(int(row[1]))
    except csv.Error as error:
        raise XhateError(f"{path}, line {reader.line_num}: {error}. {way_out}") from error
    if not texts:
        raise XhateError(f"{path} has no rows. {way_out}")
    return LabelledTexts(tuple(texts), tuple(labels))


def benchmark(data_dir: Path | None, url: str = RELEASE_URL) -> Benchmark:
    """From `data_dir/xhate` if a folder is given, else from the cache, downloading on demand."""
    with Path(__file__).with_name("xhate_files.csv").open() as listing:
        sources = {
            file["name"]: ReleasedFile(
                path=(data_dir or cache_folder()) / "xhate" / file["path"],
                url=f"{url}/{file['path']}",
                blob_digest=file["git_blob_sha1"],
                rows=int(file["rows"]),
                downloads=data_dir is None,
            )
            for file in csv.DictReader(listing)
        }
    domains = [TrainSet.of_domain(name, "en", _EVAL_EVERY[name]) for name in DOMAINS]
    train_sets = (*domains, TrainSet.joined("all", domains, eval_every=500))
    return Benchmark(train_sets, translations(DOMAINS, LANGUAGES), sources)
