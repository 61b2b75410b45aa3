"""The nodes that a sweep runs on, as they come and go."""

import time

from xhate_ray.display import Display, plural
from xhate_ray.errors import XhateError
from xhate_ray.experiment import Experiment
from xhate_ray.pretrained import Pretrained
from xhate_ray.steps import Corpus, Step
from xhate_ray.sweep import capacity
from xhate_ray.sweep.capacity import Node
from xhate_ray.sweep.order import Slot

_WAIT_FOR_GPUS_SECONDS = 60


class Fleet:
    def __init__(
        self,
        experiment: Experiment,
        models: list[Pretrained],
        address: str | None,
        display: Display,
    ) -> None:
        self._largest = max((model.layer_weights for model in models), default=0)
        self._experiment, self._address, self._display = experiment, address, display
        self.supply = capacity.supply(on_cluster=address is not None)
        self.shunned: set[str] = set()
        self.nodes = capacity.live_nodes()
        self.slot = capacity.slot_for(experiment, self.nodes, self.supply.gpus, self._largest)

    @property
    def slots(self) -> int:
        return sum(node.slots(self.slot) for node in self.nodes if node.id not in self.shunned)

    @property
    def lookahead(self) -> int:
        """Pending trials take over finished trials' processes, and make an autoscaler grow."""
        return 8 if self.supply.scales else 2

    def slot_of(self, step: Step) -> Slot:
        """Reading a corpus holds no GPU."""
        return Slot(gpu=False, cpus=1) if isinstance(step, Corpus) and self.slot.gpu else self.slot

    def await_gpus(self) -> None:
        """`ray up` returns before its workers join, and the head alone may have no GPU."""
        deadline = time.monotonic() + _WAIT_FOR_GPUS_SECONDS
        undecided = self._experiment.device == "auto" and not self.slot.gpu
        if undecided and (absent := self.supply.absent(self.nodes)):
            self._display.say(f"Waiting up to a minute for {', '.join(absent)}, in case of GPUs.")
        while undecided and self.supply.absent(self.nodes) and time.monotonic() < deadline:
            time.sleep(1)
            self.refresh()
            undecided = not self.slot.gpu

    def describe(self) -> str:
        place = f"the Ray cluster at {self._address}" if self._address else "this machine"
        gpus, cpus = sum(n.gpus for n in self.nodes), sum(n.cpus for n in self.nodes)
        size = [plural(len(self.nodes), "node")] * bool(self._address)
        size += [plural(gpus, "GPU") if gpus else "no GPU", plural(cpus, "CPU")]
        sharing = self.slot.trials_per_gpu
        each = (
            f"1{f'/{sharing}' * (sharing > 1)} GPU"
            if self.slot.gpu
            else plural(self.slot.cpus, "CPU")
        )
        pace = (
            "as many trials as it scales to" if self.supply.scales else plural(self.slots, "trial")
        )
        return f"{place} ({', '.join(size)}): {pace} at a time, {each} each"

    def absentees(self) -> list[str]:
        absent = self.supply.absent(self.nodes)
        hint = "It is used when it comes; `ray monitor cluster.yaml` shows its set-up."
        return [f"{worker} has not joined yet. {hint}" for worker in absent]

    def require_room(self) -> None:
        """Tune would leave trials pending for ever."""
        may_come = self.supply.scales or self.supply.absent(self.nodes)
        if self.slots or may_come:
            return
        need = f"{'a GPU and ' * self.slot.gpu}{plural(self.slot.cpus, 'CPU')}"
        raise XhateError(
            f"a trial needs {need}, and no {'fit ' * bool(self.shunned)}node has that. "
            "See --device and --cpus-per-trial, or add a node."
        )

    def refresh(self) -> None:
        before, self.nodes = {node.id: node for node in self.nodes}, capacity.live_nodes()
        for node in self.nodes:
            if before.pop(node.id, None) is None:
                self._display.say(f"Node {node.name} has joined.")
        for node in before.values():
            self._display.say(f"Node {node.name} has left.", "yellow")
        # Once there were GPUs, their loss must not move days of training onto CPUs.
        self.slot = capacity.slot_for(self._experiment, self.nodes, self.slot.gpu, self._largest)
        if before and not self.slots:
            self._display.say("No node is left that can take a trial. Waiting for one.", "yellow")

    def shun(self, node_id: str, problem: str) -> None:
        self.refresh()
        self.shunned.add(node_id)
        name = next((node.name for node in self.nodes if node.id == node_id), node_id)
        self._display.warn(f"node {name} gets no trials: {problem}")

    def working(self) -> list[Node]:
        """The nodes that may be given a step."""
        return [node for node in self.nodes if node.cpus]
