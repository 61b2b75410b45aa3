"""Which grid point won each group, and how its training ended."""

from xhate_ray.planning.plans import Group
from xhate_ray.report.scores.cells import is_one_class
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.table import NOT_YET, Entry, ReportTable
from xhate_ray.scoring.metrics import flagged
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.set_names import DEV
from xhate_ray.words import number


def winners_table(results: Results) -> ReportTable:
    entries = []
    for group in results.plan.groups:
        row = results.name(group), f"{group.mlm} {group.mlm_language}".strip(), group.train.name
        entries += [(row, column, Entry(text)) for column, text in _facts(results, group).items()]
    headings = "model", "MLM", "trained on"
    note = (
        "A trial is one training. Dev F1 is the score that chose, at threshold 0.5, and "
        '"one class" counts the trials that give every dev text the same class.'
    )
    return ReportTable.of("winners", "Winners, chosen on dev", headings, entries, [note], False)


def one_class_trials(results: Results, group: Group) -> list[Candidate]:
    finished = (step for step in group.candidates if step.key in results.dev)
    return [s for s in finished if is_one_class(flagged(results.folder.probabilities(s, DEV)))]


def _facts(results: Results, group: Group) -> dict[str, str]:
    best, pruned = results.winners[group.identity], len(results.pruned[group.identity])
    finished = sum(step.key in results.dev for step in group.candidates)
    trials = f"{finished} of {len(group.candidates)}"
    if pruned:
        trials += f", {pruned} points pruned"
    facts = {"search": group.search.name, "trials": trials, "dev F1": NOT_YET}
    if not best:
        return facts
    trainings = [results.records[step.key].training for step in best]
    ends = {training.stop_reason for training in trainings if training}
    collapsed = one_class_trials(results, group)
    if set(collapsed) & set(best):
        ends.add("predicts one class")
    facts["dev F1"] = number(results.dev_score(best))
    facts |= {name: f"{value:g}" for name, value in results.records[best[0].key].tuned.items()}
    if not best[0].is_deterministic:
        facts["seeds"] = " ".join(map(str, dict.fromkeys(step.seed for step in best)))
    return facts | {"ended by": ", ".join(sorted(ends)), "one class": str(len(collapsed))}
