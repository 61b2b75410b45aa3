"""The nodes and GPUs that a sweep runs on, as they come, go and fail."""

import time
from collections.abc import Callable, Iterable

from xhate_ray.cluster import capacity
from xhate_ray.cluster.capacity import Node
from xhate_ray.cluster.cards import Card, Cards
from xhate_ray.errors import XhateError
from xhate_ray.pretrained import Pretrained
from xhate_ray.schedule.display import Display, duration
from xhate_ray.schedule.queue import Slot
from xhate_ray.spec.experiment import Experiment
from xhate_ray.steps import Step
from xhate_ray.words import plural

# The time that a node gets to boot, or to install a CUDA build of torch.
PATIENCE_SECONDS = 20 * 60


class Fleet:
    def __init__(
        self,
        experiment: Experiment,
        models: list[Pretrained],
        address: str | None,
        display: Display,
        live_nodes: Callable[[], list[Node]] = capacity.live_nodes,
    ) -> None:
        self._live_nodes = live_nodes
        self._largest = max((model.layer_weights for model in models), default=0)
        self._experiment, self._address, self._display = experiment, address, display
        self.supply = capacity.supply(on_cluster=address is not None)
        self.cards = Cards()
        self.shunned: dict[str, str] = {}
        """The nodes that get no trials: each node's id maps to its name and its problem."""
        self.nodes = live_nodes()
        self.slot = capacity.slot_for(experiment, self.nodes, self.supply.gpus, self._largest)
        self._has_worked = False
        self._idle_since = time.monotonic()

    @property
    def slots(self) -> int:
        return self.room_for(self.slot)

    def room_for(self, slot: Slot, without: Iterable[Card] = ()) -> int:
        aside = [card.node_id for card in self.cards.aside.union(without)]
        fit = (node for node in self.nodes if node.id not in self.shunned)
        return sum(node.slots(slot, aside.count(node.id)) for node in fit)

    @property
    def lookahead(self) -> int:
        """The number of trials to keep pending. They reuse processes, and make autoscalers grow."""
        return 8 if self.supply.scales else 2

    def slot_of(self, step: Step) -> Slot:
        return Slot(gpu=False, cpus=1) if self.slot.gpu and not step.needs_gpu else self.slot

    def working(self) -> list[Node]:
        """Return the nodes that have CPUs, and so may be given a step."""
        return [node for node in self.nodes if node.cpus]

    def has_card_besides(self, card: Card) -> bool:
        return self.room_for(self.slot, without=[card]) > 0

    # Waiting for nodes. Every wait has a time limit.

    def await_gpus(self) -> None:
        """Wait for workers that may have GPUs, since `ray up` returns before they have joined."""
        deadline = self.supply.launched + PATIENCE_SECONDS

        def gpus_may_come() -> bool:
            undecided = self._experiment.device == "auto" and not self.slot.gpu
            return undecided and bool(self.supply.absent(self.nodes)) and time.time() < deadline

        if gpus_may_come():
            self._display.say(
                f"Waiting up to {duration(deadline - time.time())} for "
                f"{', '.join(self.supply.absent(self.nodes))} to install and join, in case of "
                "GPUs. `ray monitor cluster.yaml` shows how far they are. "
                "With --device cpu, trials start at once."
            )
        while gpus_may_come():
            time.sleep(1)
            self.refresh()
        self._idle_since = time.monotonic()

    def note_work(self) -> None:
        self._has_worked, self._idle_since = True, time.monotonic()

    def require_room(self) -> None:
        """Raise if no node can take a trial or soon will. Tune would leave it pending for ever."""
        if self.slots:
            return
        idle = time.monotonic() - self._idle_since
        if not self._room_may_come():
            verdict = "no fit node has that" if self.set_aside() else "no node has that"
            if self.supply.scales:
                verdict += ", or can be started"
        elif idle > PATIENCE_SECONDS:
            verdict = f"none has been free for {duration(idle)}"
        else:
            return
        cpus = plural(self.slot.cpus, "CPU")
        need = f"a GPU and {cpus}" if self.slot.gpu else cpus
        way_out = "See --device and --cpus-per-trial, or add a node; then run the command again."
        problem = f"a trial needs {need}, and {verdict}. {way_out}"
        raise XhateError("\n".join([problem, *self.set_aside()]))

    def _room_may_come(self) -> bool:
        if self.supply.absent(self.nodes):
            return True
        # A lost node may be restarted, and a card that is set aside comes back.
        if self._has_worked:
            return self._address is not None or bool(self.cards.aside)
        # An autoscaler's next node is a copy of its first, but one bad card may be chance.
        copies_are_unfit = bool(self.shunned) or len(self.cards.causes) > 1
        return self.supply.can_bring(self.slot) and not copies_are_unfit

    # Changes to the nodes and cards.

    def refresh(self) -> None:
        before, self.nodes = {node.id: node for node in self.nodes}, self._live_nodes()
        for node in self.nodes:
            if before.pop(node.id, None) is None:
                self._display.say(f"Node {node.name} has joined.")
        for node in before.values():
            self._display.say(f"Node {node.name} has left.", "yellow")
        # Once there were GPUs, their loss must not move days of training onto CPUs.
        self.slot = capacity.slot_for(self._experiment, self.nodes, self.slot.gpu, self._largest)
        if before and not self.slots:
            wait = f"Waiting up to {duration(PATIENCE_SECONDS)} for one."
            self._display.say(f"No node is left that can take a trial. {wait}", "yellow")

    def shun(self, node_id: str, problem: str) -> None:
        self.refresh()
        name = next((node.name for node in self.nodes if node.id == node_id), node_id)
        self.shunned[node_id] = f"node {name}: {problem}"
        self._display.warn(f"node {name} gets no trials: {problem}")

    def set_card_aside(self, card: Card, cause: str, step_key: str | None = None) -> None:
        if card not in self.cards.aside:
            self._display.say(f"{card.name} is set aside: {cause}", "yellow")
        self.cards.set_aside(card, cause, step_key)

    # Descriptions for the user.

    def set_aside(self) -> list[str]:
        cards = (f"{card.name}: {cause}" for card, cause in self.cards.causes.items())
        return [*self.shunned.values(), *cards]

    def describe(self) -> str:
        gpus, cpus = sum(n.gpus for n in self.nodes), sum(n.cpus for n in self.nodes)
        place, size = "this machine", [plural(gpus, "GPU") if gpus else "no GPU"]
        if self._address:
            place = f"the Ray cluster at {self._address}"
            size.insert(0, plural(len(self.nodes), "node"))
        size.append(plural(cpus, "CPU"))
        if not self.slot.gpu:
            each = plural(self.slot.cpus, "CPU")
        elif self.slot.trials_per_gpu > 1:
            each = f"1/{self.slot.trials_per_gpu} GPU"
        else:
            each = "1 GPU"
        pace = plural(self.slots, "trial")
        if self.supply.scales:
            pace = "as many trials as it scales to"
        return f"{place} ({', '.join(size)}): {pace} at a time, {each} each"

    def absentees(self) -> list[str]:
        absent = self.supply.absent(self.nodes)
        hint = "It is used when it comes; `ray monitor cluster.yaml` shows its set-up."
        return [f"{worker} has not joined yet. {hint}" for worker in absent]
