"""Which grid point won each group, and how its training ended."""

from statistics import fmean

from xhate_ray.metrics import flagged
from xhate_ray.report.results import Results
from xhate_ray.report.table import NOT_YET, Entry, Table, number
from xhate_ray.store.folder import DEV


def winners_table(results: Results) -> Table:
    entries = []
    for group in results.plan.groups:
        best = results.winners[group.identity]
        finished = sum(step.key in results.dev for step in group.finetunes)
        values = {"trials": f"{finished} of {len(group.finetunes)}", "dev F1": NOT_YET}
        if best:
            trainings = [results.folder.record(step).training for step in best]
            ends = {training.stop_reason for training in trainings if training}
            if any(len(set(flagged(results.folder.probabilities(s, DEV)))) == 1 for s in best):
                ends.add("predicts one class")
            values |= {
                "dev F1": number(fmean(results.dev[step.key] for step in best)),
                "lr": f"{best[0].lr:g}",
                "dropout": f"{best[0].dropout:g}",
                "batch": str(best[0].batch_size),
                "ended by": ", ".join(sorted(ends)),
            }
        model = results.short_name(group.model)
        row = model, f"{group.mlm} {group.mlm_language}".strip(), group.train.name
        entries += [(row, column, Entry(value)) for column, value in values.items()]
    headings = "model", "MLM", "trained on"
    return Table.of("winners", "Winners, chosen on dev", headings, entries, on_terminal=False)
