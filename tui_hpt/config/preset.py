"""A whole preset, and the rules that span its tables."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from tui_hpt.config.activity import Activity, misspelt
from tui_hpt.config.base import Refusal, Section, span
from tui_hpt.config.code import Code
from tui_hpt.config.command_checks import check_command
from tui_hpt.config.data import BUILT_IN_METRICS, MAXIMIZED, SIZE_METRIC, Data, TrainerData
from tui_hpt.config.goals import Objective, usual_direction
from tui_hpt.config.hyperparameters import OWN_LOOPS, TUNABLE, Kind, Params
from tui_hpt.config.methods import AnyMethod
from tui_hpt.config.methods.single import TrainConfig
from tui_hpt.config.nesting import Place, dotted, mapped, nested
from tui_hpt.config.priors import unescaped
from tui_hpt.config.secrets import from_environment
from tui_hpt.config.sections import Checkpoint, Compute, Device, Train
from tui_hpt.config.space import Space
from tui_hpt.errors import suggest

MAX_PARAMS = 500


class Preset(Section):
    description: str = ""
    """One line, shown in lists."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the sampled values, first weights, data order and the method's draws."""
    device: Device = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    code: Code = Field(default_factory=Code)
    data: SerializeAsAny[Data] = Field(default_factory=Data)
    params: Params = Field({}, max_length=MAX_PARAMS)
    when: Annotated[dict[str, str], BeforeValidator(dotted)] = Field({}, max_length=MAX_PARAMS)
    train: Train = Field(default_factory=Train)
    method: AnyMethod = Field(default_factory=TrainConfig, discriminator="name")
    checkpoint: Checkpoint = Field(default_factory=Checkpoint)
    compute: Compute = Field(default_factory=Compute)

    @cached_property
    def kind(self) -> Kind:
        return self.code.kind

    @cached_property
    def has_own_loop(self) -> bool:
        """The user's code reads the data and counts the steps."""
        return self.kind in OWN_LOOPS

    @cached_property
    def is_script(self) -> bool:
        """Members are runs of a command or calls of a function, which need no torch of ours."""
        return self.kind in ("command", "objective")

    @cached_property
    def can_pause(self) -> bool:
        """Members have states, so they can be paused and copied. Otherwise each runs once, until it is stopped."""
        return not self.is_script or "until" in self.code.placeholders

    @cached_property
    def space(self) -> Space:
        return self.space_of(self.params)

    def space_of(self, table: Params, where: str = "params") -> Space:
        """The space that another table of hyperparameters makes with this preset's code and conditions."""
        return Space(table, self.kind, where, self.code.mutable, self.activity)

    @cached_property
    def activity(self) -> Activity:
        if not self.when:
            return Activity()
        unconditional = Preset.model_construct(params=self.params, code=self.code, method=self.method)
        names = (name for space in self.method.spaces(unconditional) for name in space.names)
        return Activity(self.when, dict.fromkeys(names))

    @property
    def trains_on_a_table(self) -> bool:
        """One that we read. An own loop reads its own data."""
        return not self.has_own_loop and self.data.form == "table"

    @cached_property
    def places(self) -> dict[str, Place]:
        """Where each dotted name, such as `optim.lr`, lies in its table."""
        return {name: place for space in self.method.spaces(self) for name, place in space.places.items()}

    def nest(self, params: Params) -> Params:
        """A member's values in the shape that `[params]` has, with dotted names back in their tables."""
        return nested(params, self.places)

    def for_code(self, params: Params) -> Params:
        """A member's values as the user's code gets them, in a copy that it may change."""
        return from_environment(mapped(self.nest(params), lambda _, item: unescaped(item)))

    @cached_property
    def varied(self) -> list[str]:
        return self.method.varied(self)

    @cached_property
    def mutable(self) -> frozenset[str]:
        """The names that may change while a member trains."""
        if self.is_script and self.can_pause and not self.code.mutable:
            space = self.space
            ranges = [name for name, prior in space.priors.items() if not prior.is_whole]
            return frozenset([*ranges, *(name for name, value in space.constants.items() if type(value) is float)])
        ours = {"mlp": TUNABLE | {"dropout"}, "model": TUNABLE}.get(self.kind, frozenset())
        in_tables = {name for name, place in self.places.items() if place[0] in self.code.mutable}
        return ours | {*self.code.mutable} | in_tables

    @property
    def optimizer_classes(self) -> list[str]:
        """The user's own optimizers, as `file.py:Class`."""
        if self.has_own_loop:
            return []
        names: list[Any] = []
        for space in self.method.spaces(self):
            names += (
                space.priors["optimizer"].options if "optimizer" in space.priors else [space.constants.get("optimizer")]
            )
        return [name for name in names if ".py:" in str(name)]

    def files(self) -> list[str]:
        """The files that it names, whose contents a resume must find unchanged."""
        named = (*self.data.files(), *self.code.files(), *self.optimizer_classes, *self.method.files())
        return list(dict.fromkeys(name.rpartition(":")[0] if ".py:" in name else name for name in named))

    @property
    def has_own_code(self) -> bool:
        return bool(self.has_own_loop or self.code.files() or self.data.form == "function" or self.optimizer_classes)

    @cached_property
    def counts_epochs(self) -> bool:
        """Members differ in batch size, so they meet at the ends of epochs and not at equal steps."""
        return not self.has_own_loop and "batch_size" in self.varied

    @property
    def interval(self) -> int | str:
        """How often members are scored, unless the method has a default of its own."""
        if self.train.eval_every:
            return self.train.eval_every
        if self.is_script:
            return 1
        return "1 epoch" if self.train.epochs else 100

    def maximizes(self, metric: str) -> bool:
        directions = dict(zip(self.train.metrics, self.train.directions, strict=False))
        if metric in directions:
            return directions[metric] == "max"
        if self.is_script and self.train.directions and not self.train.metrics:
            return self.train.directions[0] == "max"
        return bool(usual_direction(metric)) if self.is_script else metric in MAXIMIZED

    @property
    def further_objectives(self) -> list[Objective]:
        """Those beside the first, whose default depends on the data."""
        return [Objective(metric, self.maximizes(metric)) for metric in self.train.metrics[1:]]

    def stored(self) -> dict[str, Any]:
        """Plain data with every default spelled out, so that a later default cannot change a stored run."""
        return self.model_dump(mode="json", exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _scripts_have_no_data(cls, table: Any) -> Any:
        """Without this, the defaults of our own `[data]` would be stored for them."""
        code = table.get("code") if isinstance(table, dict) else None
        return (
            {"data": {}} | table if isinstance(code, dict) and (code.get("command") or code.get("objective")) else table
        )

    @field_validator("data", mode="wrap")
    @classmethod
    def _own_loops_read_their_own(cls, table: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        is_theirs = "code" in info.data and info.data["code"].kind in OWN_LOOPS
        return TrainerData.of(table) if is_theirs else validate(table)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.data.source and not self.has_own_loop:
            raise Refusal("data.source", 'is missing. Name a data set, such as source = "digits" under [data]')
        names = self.space.names
        spaces = self.method.spaces(self)
        self._check_conditions(spaces)
        for name in names:
            reasons = [space.idle(name) for space in spaces]
            if all(reasons):
                raise Refusal(f"params.{name}", f"would be ignored with {reasons[0]}")
        if self.is_script:
            self._check_script()
        self.method.check(self)
        self._check_compute()
        self._check_code()
        self._check_metric()
        self._check_lengths()
        return self

    def _check_script(self) -> None:
        if self.method.pauses and not self.can_pause:
            cure = "Give the command {until} and {workdir}" if self.code.command else "Write a code.trainer"
            reason = f"{self.method.name} pauses members, and yours can only be stopped. {cure}, or use search"
            raise Refusal("method.name", reason)
        if not self.method.ranks:
            raise Refusal("method.name", "the range test needs the loss of each step, so it takes a model or a trainer")
        if isinstance(self.data, TrainerData) and self.data.table():
            raise Refusal("data", f"would be ignored: code.{self.kind} reads its own. Put values under [params]")
        if self.compute.resident:
            raise Refusal("compute.resident", "would be ignored: each worker runs one member at a time")
        if self.code.command:
            check_command(self, self.method)

    def _check_conditions(self, spaces: list[Space]) -> None:
        for name in self.activity.texts:
            for comparison in self.activity.comparisons(name):
                priors = [space.priors[comparison.name] for space in spaces if comparison.name in space.priors]
                if len(priors) == len(spaces) and (reason := misspelt(comparison, priors)):
                    raise Refusal(f"when.{name}", reason)
            if not any(name in space.names and space.can_be_active(name) for space in spaces):
                raise Refusal(f"when.{name}", f"can never hold, so {name} would never be used")

    def _check_compute(self) -> None:
        compute = self.compute
        if compute.precision == "bfloat16" and self.kind != "model":
            raise Refusal("compute.precision", "bfloat16 goes with code.model. Choose float32 or tf32")
        if self.train.timeout and not self.has_own_code:
            raise Refusal("train.timeout", "would be ignored: only your own code can fall silent")
        if compute.graphs and self.has_own_loop:
            raise Refusal("compute.graphs", "would be ignored: only our own loop is replayed")
        if compute.spread and self.device not in ("auto", "cpu", "cuda"):
            raise Refusal("device", "should be auto, cpu or cuda with workers. compute.devices chooses the cards")
        if self.device == "cuda" and compute.gpus_per_worker == 0:
            raise Refusal("compute.gpus_per_worker", 'is 0, but device is "cuda"')
        for name in ("gpus_per_worker", "devices"):
            if getattr(compute, name) and self.device not in ("auto", "cuda"):
                raise Refusal(f"compute.{name}", f'would be ignored with device = "{self.device}"')

    def _check_code(self) -> None:
        names = {name for space in self.method.spaces(self) for name in space.names} | set(self.varied)
        if unknown := {*self.code.mutable} - names - {place[0] for place in self.places.values()}:
            raise Refusal("code.mutable", f"'{min(unknown)}' is not under [params]. {suggest(min(unknown), names)}")
        if self.kind == "model" and (fixed := {*self.code.mutable} & {"batch_size", "optimizer"}):
            raise Refusal("code.mutable", f"'{fixed.pop()}' cannot change while a member trains")
        if self.code.loss and self.train.loss:
            raise Refusal("train.loss", "would be ignored, since code.loss names your own")
        ours = {
            "train.loss": self.train.loss,
            "train.eval_train": self.train.eval_train,
            "method.score_on": self.method.trains_on_valid,
        }
        for key, given in ours.items():
            if given and self.has_own_loop:
                raise Refusal(key, f"would be ignored: code.{self.kind} brings its own loss and splits")

    def _check_metric(self) -> None:
        metrics, directions = self.train.metrics, self.train.directions
        if self.is_script and not metrics and len(directions) < 2:
            if self.code.objective and not directions:
                raise Refusal("train.direction", 'is missing: say "max" or "min"')
            directions = []  # A function may return one number, and a command's first member shows what there is.
        elif not metrics and (directions or (self.kind == "trainer" and self.method.ranks)):
            raise Refusal("train.metric", "is missing: name the score that members are ranked by")
        if len(set(metrics)) < len(metrics):
            raise Refusal("train.metric", "names a score twice")
        if len(metrics) > 1 and not self.method.finds_fronts:
            raise Refusal("train.metric", f"{self.method.name} ranks by one score. For several, use search or random")
        if directions and len(directions) != len(metrics):
            raise Refusal("train.direction", f"should give a direction for each of: {', '.join(metrics)}")
        if self.train.require and not self.method.takes_requirements:
            raise Refusal("train.require", f"would be ignored: {self.method.name} chooses no member by its scores")
        own = self.has_own_loop or self.code.metric
        offered = (*self.data.metrics, SIZE_METRIC) if not own else ()
        for metric in self.train.named_scores:
            if offered and metric not in offered:
                key = "train.metric" if metric in metrics else "train.require"
                raise Refusal(key, f"this data has no '{metric}'. {suggest(metric, offered)}")
        for metric in metrics:
            is_settled = usual_direction(metric) is not None if self.is_script else metric in BUILT_IN_METRICS
            if not (is_settled or directions or metric == SIZE_METRIC):
                raise Refusal("train.direction", f'is missing: say "max" or "min", since \'{metric}\' is your own')
            if not own and self.maximizes(metric) != (metric in MAXIMIZED):
                wrong = "max" if self.maximizes(metric) else "min"
                raise Refusal("train.direction", f"'{wrong}' would choose the worst {metric}")

    def _check_lengths(self) -> None:
        lengths = {
            "train.epochs" if self.train.epochs else "train.steps": self.train.budget,
            "train.eval_every": self.train.eval_every,
            "train.patience": self.train.patience,
        } | {f"method.{key}": length for key, length in self.method.lengths().items()}
        for key, length in lengths.items():
            if self.has_own_loop and length and span(length).in_epochs:
                raise Refusal(key, f"code.{self.kind} counts its own steps, so it has no epochs. Give it in steps")
        if not self.counts_epochs:
            return
        reason = "batch_size is searched, so lengths must be whole epochs, or large batches would see more data"
        if not self.train.budget:
            raise Refusal("train.epochs", f"is missing: {reason}")
        for key, length in lengths.items():
            if length and not (span(length).in_epochs and span(length).amount.is_integer()):
                raise Refusal(key, reason)
