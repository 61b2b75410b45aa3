"""The tables and the heat map of docs/results, from the rows of its scores.csv."""

from statistics import fmean

from xhate_ray.data.benchmarks.xhate import DOMAINS, LANGUAGES
from xhate_ray.pretrained import DEMO_MODEL, MBERT, PAPER_MODELS, QUICK_MODEL
from xhate_ray.recipes.paper.recipe import PAPER
from xhate_ray.recipes.quick.recipe import Quick
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.scoring.metrics import ALWAYS_ABUSIVE
from xhate_ray.words import number

_SHORT_NAMES = {
    DEMO_MODEL: "MiniLM",
    QUICK_MODEL: "mpnet",
    "xlm-roberta-base": "XLM-R",
    "roberta-base": "RoBERTa",
    "bert-base-cased": "BERT",
    MBERT: "mBERT",
}
_METRICS = {"f1_abusive": "F1", "f1_macro": "macro F1"}

Row = dict[str, str]
Rows = list[Row]


def quick(scores: Rows) -> ReportTable:
    cells: dict[tuple[str, ...], dict[str, Row]] = {}
    for row in scores:
        metrics = _METRICS if row["test"] in DOMAINS else ["f1_macro"]
        if row["recipe"] != Quick.kind or row["test"] == "native" or row["metric"] not in metrics:
            continue
        cells.setdefault((row["test"], _METRICS[row["metric"]]), {})[row["language"]] = row
    order = [*DOMAINS, "hasoc2020"]
    rows = dict(sorted(cells.items(), key=lambda item: order.index(item[0][0])))
    return _with_means("quick", ("test", "metric"), rows, (*LANGUAGES, "hi"))


def by_shots(scores: Rows) -> ReportTable:
    cells: dict[tuple[str, ...], dict[str, Row]] = {}
    for row in sorted(scores, key=lambda row: (row["recipe"] != Quick.kind, int(row["shots"]))):
        if (row["test"], row["metric"]) == ("native", "f1_macro") and row["recipe"]:
            shots = "all" if row["draws"] == "1" else row["shots"]
            place = f"{_model(row)}, {row['recipe']}", shots
            cells.setdefault(place, {})[row["language"]] = row
    languages = tuple(sorted({language for row in cells.values() for language in row}))
    return _with_means("shots", ("set-up", "labels"), cells, languages)


def _with_means(
    name: str,
    headings: tuple[str, ...],
    cells: dict[tuple[str, ...], dict[str, Row]],
    languages: tuple[str, ...],
) -> ReportTable:
    """The means leave English out."""
    rows = {}
    for place, by_language in cells.items():
        rows[place] = {
            x: Entry(number(float(r["score"])), _margin(r)) for x, r in by_language.items()
        }
        abroad = [row for language, row in by_language.items() if language != "en"]
        for column, field in (("mean", "score"), ("trivial", "trivial")):
            rows[place][column] = Entry(number(fmean(float(row[field]) for row in abroad)))
    return ReportTable(name, "", headings, (*languages, "mean", "trivial"), rows)


def beside_the_paper(scores: Rows) -> ReportTable:
    published = {_cell(row) for row in scores if row["published"]}
    entries = []
    for row in _by_language(scores):
        is_papers = row["model"] in PAPER_MODELS and row["recipe"] == PAPER
        if is_papers and (_in_domain(row) or _cell(row) in published):
            place = _model(row), _training(row), row["test"], row["language"]
            score, low, high = (float(row[column]) for column in ("score", "low", "high"))
            if row["metric"] == "f1_abusive":
                theirs = row["published"] and float(row["published"])
                outside = "outside" if theirs and not low <= theirs <= high else ""
                entries += [
                    (place, "F1", Entry(number(score), f"({number(low)} to {number(high)})")),
                    (place, "published", Entry(str(theirs), outside)),
                ]
            elif name := {"f1_macro": "macro F1", "auroc": "AUROC"}.get(row["metric"]):
                entries.append((place, name, Entry(number(score), _margin(row))))
    return ReportTable.of("paper", "", ("model", "trained on", "test", "language"), entries)


def transfer_map(scores: Rows) -> ReportTable:
    entries = []
    for row in _by_language(scores):
        if (
            row["metric"] == "f1_abusive"
            and row["recipe"] in (PAPER, "robust", Quick.kind)
            and _in_domain(row)
        ):
            score, floor = float(row["score"]), float(row["always_abusive"])
            place = row["test"], f"{_model(row)} on {_training(row)}", row["recipe"]
            entry = Entry(number(score), _margin(row), score - floor)
            baseline = row["test"], ALWAYS_ABUSIVE, ""
            entries += [(place, row["language"], entry)]
            entries += [(baseline, row["language"], Entry(number(floor), lead=0))]
    entries.sort(key=lambda e: (DOMAINS.index(e[0][0]), e[0][1] == ALWAYS_ABUSIVE, e[0][1:]))
    title = "Trained in English, tested on XHate-999"
    return ReportTable.of("transfer", title, ("test", "model", "recipe"), entries)


def _in_domain(row: Row) -> bool:
    """wiki_toxic has WUL's source, so that is its test set."""
    return row["test"] in DOMAINS and row["test"] == row["train"].replace("wiki_toxic", "wul")


def _by_language(scores: Rows) -> Rows:
    rows = (row for row in scores if row["test"] in DOMAINS and row["mlm"] == "none")
    return sorted(rows, key=lambda r: (r["model"], r["train"], LANGUAGES.index(r["language"])))


def _cell(row: Row) -> tuple[str, ...]:
    return tuple(row[column] for column in ("model", "mlm", "train", "test", "language"))


def _training(row: Row) -> str:
    return f"{row['train']} ≤ {row['cut_at']}" if row["cut_at"] else row["train"]


def _model(row: Row) -> str:
    return _SHORT_NAMES.get(row["model"], row["model"])


def _margin(row: Row) -> str:
    return f"±{number((float(row['high']) - float(row['low'])) / 2)}"
