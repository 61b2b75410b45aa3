"""Train a classifier from a pretrained model, or from its adapted `parent`."""

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from xhate_ray.steps import Cost, Input, MainMetric, Precision, Step, short_name, slug
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.training_options import TrainingOptions

if TYPE_CHECKING:
    from xhate_ray.schedule.sizes import Sizes
    from xhate_ray.store.records import Record

LINEAR = "linear"
_PATIENCES_AT_MOST = 3  # A trial seldom finds a better dev score later than two patiences in.


@dataclass(frozen=True)
class Finetune(Step):
    kind = "finetune"
    stored_in = "finetunes"
    priority = 3
    needs_gpu = True
    runner = "xhate_ray.work.finetune"
    noun, plural = "fine-tune", "fine-tunes"

    model: Input
    parent: Mlm | None
    train: str
    train_data: tuple[Input, ...]
    dev_data: tuple[Input, ...]
    lr: float
    dropout: float
    batch_size: int
    seed: int
    max_tokens: int
    eval_every: int
    """0 is once an epoch."""
    patience: int
    max_evaluations: int
    precision: Precision
    head: str = LINEAR
    metric: MainMetric = "f1_abusive"
    folds: int = 0
    fold: int = 0
    """Counted from 1: the part of `train_data` that stands in for a dev set."""
    draw: int = 0
    """Counted from 1 in a step that only holds the place of a point that Optuna will draw."""
    options: TrainingOptions = field(default=TrainingOptions(), metadata={"alias": "regimen"})
    split: int = 1
    """The rules by which dev texts are taken from `train_data`, if any are. See `data.splits`."""

    @property
    def shared_settings(self) -> "Finetune":
        """What it has in common with every step that it competes with."""
        return replace(self, lr=0, dropout=0, batch_size=0, seed=0, fold=0, draw=0)

    @property
    def point(self) -> str:
        """The place in the grid: what this step's other seeds and folds have in common with it."""
        if self.draw:
            return f"draw{self.draw}"
        return f"lr{self.lr!r}_do{self.dropout!r}_bs{self.batch_size}"

    @property
    def group_label(self) -> str:
        start = self.parent.label if self.parent else short_name(self.model)
        head = "" if self.head == LINEAR else self.head
        return "_".join(filter(None, [start, head, slug(self.train), self.options.label]))

    @property
    def label(self) -> str:
        fold = f"_fold{self.fold}" if self.folds else ""
        return f"{self.group_label}_{self.point}_s{self.seed}{fold}"

    @property
    def depends_on(self) -> Mlm | None:
        return self.parent

    @property
    def model_name(self) -> str:
        return self.model.name

    @property
    def select_by(self) -> str:
        return f"dev/{self.metric}"

    def cost(self, sizes: "Sizes") -> Cost:
        if self.eval_every:
            least = most = self.eval_every * self.batch_size  # Between two evaluations.
        else:
            least, most = sizes.texts(self.train_data)
        fewest = min(self.patience + 1, self.max_evaluations)
        evaluations = min(_PATIENCES_AT_MOST * self.patience, self.max_evaluations)
        return Cost(
            texts=(least * fewest, most * evaluations),
            fewest_evaluations=fewest,
            batch_size=self.batch_size,
            data=self.train,
            weight_bytes=sizes.model(self.model.name).finetuned_bytes,
        )

    def parameters(self) -> dict[str, Any]:
        values = super().parameters()
        del values["parent"], values["draw"], values["options"]
        values |= asdict(self.options) | {"revision": self.model.version, "mlm": "none"}
        if self.parent:
            values |= {"mlm": self.parent.variant, "mlm_language": self.parent.parent.language}
        return values

    def outcome(self, record: "Record") -> str:
        assert record.training
        return f"dev F1 {record.dev_score:.1f} at update {record.training.best['update']:.0f}"
