"""Choose the next job, and handle each job that ends. Tune calls this; it never calls Tune."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from xhate_ray.cluster.cards import Card
from xhate_ray.cluster.fleet import Fleet
from xhate_ray.files.json_files import write_json
from xhate_ray.planning.selection import is_hopeless
from xhate_ray.schedule import forecasts, progress, suggestions
from xhate_ray.schedule.display import Display, duration, failure_lines
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.schedule.progress import Running, Status
from xhate_ray.schedule.queue import Job, Order
from xhate_ray.schedule.silence import Silence
from xhate_ray.steps import Step
from xhate_ray.store.records import Failure, Record
from xhate_ray.tracking.mirror import Mirror
from xhate_ray.words import plural
from xhate_ray.work.facts import Evaluation, Training

# A worker may be lost any number of times, as long as the step gets further now and then.
_LOSSES_WITHOUT_PROGRESS = 6
_REFRESH_SECONDS = 1.0
_PACE = {"update", "seconds", "horizon", "tokens"}  # A report between evaluations has only these.


class Dispatcher:
    def __init__(
        self, preparation: Preparation, fleet: Fleet, mirror: Mirror, display: Display
    ) -> None:
        self.experiment, self.backlog = preparation.experiment, preparation.backlog
        self.fleet, self.mirror, self.display = fleet, mirror, display
        self.issued: dict[str, Order] = {}
        """This maps each trial id to the job that Tune holds, whether pending or running."""
        self._set_aside: tuple[str, ...] | None = None
        self._models, self._sizes = preparation.inputs.pins.models, preparation.sizes()
        self._refreshed = 0.0
        # These are keyed by step key.
        self._running: dict[str, Running] = {}
        self._failures: dict[str, Failure] = {}
        self._losses: Counter[str] = Counter()
        self._furthest: dict[str, float] = {}
        self._hangs: Counter[str] = Counter()
        # These are keyed by trial id.
        self._cards: dict[str, Card] = {}
        self._curves: dict[str, list[Evaluation]] = {}
        self._silences: dict[str, Silence] = {}
        self._pruned: set[str] = set()

    @property
    def exhausted(self) -> bool:
        return not self.issued and not self.backlog.queue.peek()

    @property
    def outdated(self) -> bool:
        """Whether Tune holds a CPU trial though GPUs have come, or one that no node can take."""
        fleet = self.fleet
        for order in self.issued.values():
            slot = fleet.slot_of(order.job.step)
            if slot == order.slot or not fleet.room_for(slot):
                continue
            if slot.gpu or not fleet.room_for(order.slot):
                return True
        return False

    def recall(self) -> None:
        """Take back every job, once Tune has stopped. Each goes on from its checkpoint."""
        if self._running and self.fleet.slot.gpu:
            self.display.say(f"Moving {plural(len(self._running), 'trial')} to the GPUs.")
        for trial_id in reversed(list(self.issued)):
            job, _ = self._end(trial_id)
            self.backlog.queue.put_back(job)
            self.mirror.ended(job.step)

    def next_order(self, trial_id: str) -> Order | None:
        """Issue the next job, if any. Tune holds few spare jobs, so an urgent one starts soon."""
        fleet = self.fleet
        busy = sum(fleet.slot_of(order.job.step) == fleet.slot for order in self.issued.values())
        while (job := self.backlog.queue.peek()) and self.backlog.suggestion_of(job.step):
            # Suggest as late as possible, so that Optuna learns from every trial that has ended.
            if busy >= max(1, fleet.slots) + fleet.lookahead * fleet.supply.scales:
                return None
            self._suggest(job.step)
        if not job or busy >= fleet.slots + fleet.lookahead:
            return None
        job = self.backlog.queue.take()
        self.issued[trial_id] = Order(
            job=job,
            out=self.backlog.folder.path,
            slot=fleet.slot_of(job.step),
            models=self._models,
            keep_weights=self.experiment.keep_weights,
            checkpoint_minutes=self.experiment.checkpoint_minutes,
            gpu_path=self.experiment.gpu_path,
            accumulation_steps=self.experiment.accumulation_steps,
        )
        return self.issued[trial_id]

    def placed(self, trial_id: str, card: Card) -> bool:
        """Return whether the trial may use its GPU. If not, put its job back in the queue."""
        if card in self.fleet.cards.aside:
            self.backlog.queue.put_back(self._end(trial_id)[0])
            return False
        self._cards[trial_id] = card
        return True

    def started(self, trial_id: str, host: str) -> None:
        job = self.issued[trial_id].job
        step = job.step
        doing = "predicting" if job.action == "predict" else step.activity
        self._running[step.key] = Running(step.label, host, doing=doing, unit=step.unit)
        self.fleet.note_work()
        self.mirror.started(step, host)

    def reported(self, trial_id: str, point: Evaluation) -> bool:
        """Record a trial's report, and return whether the trial should continue."""
        step = self.issued[trial_id].job.step
        self._running[step.key].latest = point
        if point.keys() <= _PACE:
            return True
        if point["update"] > self._furthest.get(step.key, 0):
            self._furthest[step.key] = point["update"]
            self._losses.pop(step.key, None)
        self.mirror.evaluated(step, point)
        if self._is_hopeless(trial_id, point):
            self._pruned.add(trial_id)
        return trial_id not in self._pruned

    def heard(self, trial_id: str, next_within: float | None = None) -> None:
        """Record a trial's heartbeat, which may say when to expect the next one."""
        self._silence_of(trial_id).end(next_within)

    def give_up_if_hung(self, trial_id: str) -> bool:
        """Return True if the trial has been silent too long, and its process is to be killed."""
        if trial_id not in self.issued:
            return False
        silence = self._silence_of(trial_id)
        silence.tick()
        if not silence.is_hang:
            return False
        self._hangs[self.issued[trial_id].job.step.key] += 1
        self.lost(trial_id, f"it hung, with no sign of life for {duration(silence.seconds)}", "")
        return True

    def succeeded(self, trial_id: str) -> None:
        pruned, curve = trial_id in self._pruned, self._curves.get(trial_id, [])
        if card := self._cards.get(trial_id):
            self.fleet.cards.note_success(card)
        job, host = self._end(trial_id)
        step, backlog = job.step, self.backlog
        if pruned:
            record = _pruned_record(step, curve, host)
            backlog.prune(record)
            outcome = f"pruned at update {curve[-1]['update']:.0f}, dev F1 {record.dev_score:.1f}"
        else:
            backlog.finish(job)
            outcome = self._outcome(job)
        self._furthest.pop(step.key, None)
        self.mirror.ended(step)
        total = len(backlog.steps)
        done = total - sum(job.action == "train" for job in backlog.queue.open.values())
        self.display.say(f"[{done}/{total}] {step.label}: {outcome}")

    def failed(self, trial_id: str, cause: str, details: str) -> None:
        job, host = self._end(trial_id)
        self._fail(job.step, Failure(cause, host, details))

    def lost(self, trial_id: str, cause: str, details: str) -> None:
        """Handle a trial whose process died or hung, or whose node died."""
        fleet, card = self.fleet, self._cards.get(trial_id)
        if card and fleet.cards.note_death(card) > 1 and fleet.has_card_besides(card):
            key = self.issued[trial_id].job.step.key
            fleet.set_card_aside(card, "two processes in a row died on it.", key)
        self._resume(trial_id, cause, details)

    def failed_on_gpu(self, trial_id: str, cause: str, details: str) -> None:
        """Handle a GPU error, for which either the step or the card may be at fault."""
        fleet, card = self.fleet, self._cards[trial_id]
        key = self.issued[trial_id].job.step.key
        tried = fleet.cards.note_failure(card, key)
        has_other = fleet.has_card_besides(card)
        if len(set(tried)) > 1:
            self.failed(trial_id, f"{cause} (on two cards)", details)
        elif len(tried) > 1 and not has_other:
            self.failed(trial_id, f"{cause} (twice, and there is no other card)", details)
        else:
            if has_other:
                fleet.set_card_aside(card, cause, key)
            self._resume(trial_id, cause, details)

    def refused_by_card(self, trial_id: str, problem: str) -> None:
        self.fleet.set_card_aside(self._cards[trial_id], problem)
        if self.issued[trial_id].job.step.key in self._running:
            self._resume(trial_id, problem, "")
        else:
            self.backlog.queue.put_back(self._end(trial_id)[0])

    def refused_by_node(self, trial_id: str, node_id: str, problem: str) -> None:
        self.backlog.queue.put_back(self._end(trial_id)[0])
        self.fleet.shun(node_id, problem)

    def _resume(self, trial_id: str, cause: str, details: str) -> None:
        job, host = self._end(trial_id)
        cause = cause.removesuffix(".")
        self._losses[job.step.key] += 1
        if (losses := self._losses[job.step.key]) >= _LOSSES_WITHOUT_PROGRESS:
            self._fail(job.step, Failure(f"{cause}, {losses} times in a row.", host, details))
            return
        where = f" on {host}" if host else ""
        self.display.say(f"{job.step.label}{where}: {cause}. It will resume.", "yellow")
        self.backlog.queue.put_back(job)
        self.mirror.ended(job.step)

    def refresh(self) -> None:
        if time.monotonic() - self._refreshed < _REFRESH_SECONDS:
            return
        self.fleet.refresh()
        status = self.status()
        self.display.show(status)
        with suppress(OSError):  # The trials themselves report a full disk.
            progress.publish(self.backlog.folder, status)
        self._record_set_aside()
        if self._running:
            self.fleet.note_work()
        elif self.issued:
            self.fleet.require_room()
        self._refreshed = time.monotonic()

    def status(self) -> Status:
        status = progress.status_of(self.backlog, self._running, self._failures)
        paces = {key: one.latest for key, one in self._running.items() if one.latest.get("update")}
        left = forecasts.seconds_left(self.backlog, self._sizes, paces, self.fleet.slots)
        return replace(status, seconds_left=left, set_aside=tuple(self.fleet.set_aside()))

    def stopped(self) -> Status:
        """Return the final status, in which no trial counts as running any more."""
        self._running.clear()
        self._record_set_aside()
        return replace(self.status(), seconds_left=None)

    def _record_set_aside(self) -> None:
        if (lines := tuple(self.fleet.set_aside())) != self._set_aside:
            with suppress(OSError):
                progress.record_set_aside(self.backlog.folder, lines)
            self._set_aside = lines

    def _silence_of(self, trial_id: str) -> Silence:
        if trial_id not in self._silences:
            self._silences[trial_id] = Silence(self._hangs[self.issued[trial_id].job.step.key])
        return self._silences[trial_id]

    def _suggest(self, placeholder: Step) -> None:
        from xhate_ray.planning.studies import next_point

        group = self.backlog.group_of(placeholder)
        assert group
        point = next_point(group, suggestions.scores_so_far(self.backlog, group))
        self.mirror.regrouped(suggestions.add_suggestion(self.backlog, group, point))

    def _is_hopeless(self, trial_id: str, point: Evaluation) -> bool:
        job, backlog = self.issued[trial_id].job, self.backlog
        step, group = job.step, backlog.group_of(job.step)
        if not (group and step.select_by and backlog.is_first_seed(step)):
            return False
        if job.action != "train" or step.select_by not in point:
            return False
        heard = self._curves.setdefault(trial_id, [])
        heard.append(point)
        judged = len(backlog.finished.curves.get(step.key, ()))
        if len(heard) <= judged:  # A resumed trial repeats its curve.
            return False
        scores = backlog.finished.curves[step.key] = [earlier[step.select_by] for earlier in heard]
        rivals = (
            backlog.finished.curves.get(steps[0].key, [])
            for steps in group.points
            if steps[0] != step
        )
        ends_anyway = point["update"] >= point["horizon"]
        return not ends_anyway and is_hopeless(scores, rivals, group.search.grace)

    def _end(self, trial_id: str) -> tuple[Job, str]:
        job = self.issued.pop(trial_id).job
        self._cards.pop(trial_id, None)
        self._curves.pop(trial_id, None)
        self._silences.pop(trial_id, None)
        self._pruned.discard(trial_id)
        return job, self._running.pop(job.step.key, Running("")).host

    def _fail(self, step: Step, failure: Failure) -> None:
        self._failures[step.key] = failure
        self.backlog.give_up(step)
        self.fleet.cards.blame(step.key)
        with suppress(OSError):
            write_json(self.backlog.folder.failure_file(step), failure)
        self.mirror.ended(step, failure)
        self.display.say(failure_lines(self.status())[-1], "red")

    def _outcome(self, job: Job) -> str:
        if job.action == "predict":
            return f"predicted {', '.join(job.tests)}"
        record = self.backlog.folder.record(job.step)
        for warning in record.warnings:
            self.display.warn(warning)
        again = ", trained again for its weights" if job.action == "retrain" else ""
        return f"{record.outcome}, {duration(record.seconds)}{again}"


def _pruned_record(step: Step, heard: list[Evaluation], host: str) -> Record:
    select_by = step.select_by
    assert select_by
    curve = [{k: v for k, v in point.items() if k not in ("horizon", "tokens")} for point in heard]
    best, last = max(curve, key=lambda point: point[select_by]), heard[-1]
    updates, tokens, seconds = int(last["update"]), int(last["tokens"]), last["seconds"]
    training = Training(
        curve, best, "pruned", updates, tokens, seconds, step.parameters()["precision"]
    )
    return Record(step, time.time() - seconds, seconds, host, "", {}, training)
