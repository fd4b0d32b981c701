"""The `[method]` table: one model for each method. `METHODS` is the registry of methods."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, get_args

from pydantic import Field

from tui_hpt.config.base import MAX_MEMBERS, Length, Refusal, Section, span
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.space import Space, identity
from tui_hpt.errors import suggest

if TYPE_CHECKING:
    from tui_hpt.config.preset import Preset

Ticks = Callable[[int | str], int]
_PATIENCE = ("train.patience", "train.min_delta")


class MethodConfig(Section):
    """A method's code is `tui_hpt.methods.<module>` and its view is `tui_hpt.views.<module>`."""

    module: ClassVar[str]
    steering: ClassVar[tuple[str, ...]] = ("budget",)
    """The acts of steering that it takes."""
    retunes: ClassVar[bool] = False
    """It changes a member's values while that trains."""
    ranks: ClassVar[bool] = True
    """It scores members on validation."""
    name: str

    def check(self, preset: Preset) -> None:
        """Refuse what cannot work with the rest of the preset."""

    def spaces(self, preset: Preset) -> list[Space]:
        """Every space that members come from."""
        return [preset.space]

    def lengths(self) -> dict[str, int | str | None]:
        """This table's lengths, by key."""
        return {}

    def varied(self, preset: Preset) -> list[str]:
        """The hyperparameters that differ between members or over time."""
        return list(preset.space.priors)

    def headcount(self, preset: Preset, ticks: Ticks) -> int:
        """How many members a run has."""
        return 1

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        """The keys that make no difference with this table, which has not been checked. The editor hides them."""
        return ()


class Search(MethodConfig):
    steering: ClassVar[tuple[str, ...]] = ("budget", "retune", "drop")
    population: int = Field(16, gt=0, le=MAX_MEMBERS)
    """How many members there are."""
    start: list[Params] = Field([], max_length=MAX_MEMBERS)
    """Fixed values for the first members, such as `[{ lr = 0.1 }]`."""

    def check(self, preset: Preset) -> None:
        space = preset.space
        if len(self.start) > self.population:
            raise Refusal("method.start", f"lists more members than the population's {self.population}")
        for index, values in enumerate(self.start):
            for name, value in values.items():
                key = f"method.start.{index}.{name}"
                if name not in space.priors:
                    raise Refusal(key, f"has no prior under [params]. {suggest(name, space.priors)}")
                try:
                    space.typed(name, value)
                except ValueError as error:
                    raise Refusal(key, str(error)) from None
        self.check_size(space)

    def headcount(self, preset: Preset, ticks: Ticks) -> int:
        return self.population

    def check_size(self, space: Space) -> None:
        # Without any prior, the members are repeats from different first weights.
        if space.priors and self.population > (size := space.size()):
            raise Refusal("method.population", f"is {self.population}, but the space holds only {size:,}")


class RandomConfig(Search):
    """Random search: PBT's population with no replacement."""

    module = "random_search"
    steering = (*Search.steering, "replace")
    name: Literal["random"] = "random"


class PbtConfig(Search):
    """Population based training: weak members are replaced by perturbed copies of strong ones."""

    module = "pbt"
    retunes = True
    steering = (*Search.steering, "replace", "protect", "unprotect")
    name: Literal["pbt"] = "pbt"
    exploit: Literal["welch", "truncation", "tournament"] = "welch"
    """Who is replaced, and by whom."""
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """Welch: how sure the test must be that the donor is better."""
    window: int = Field(10, ge=2, le=10_000)
    """Welch: how many recent scores are compared."""
    fraction: float = Field(0.2, gt=0, le=0.5)
    """Truncation: the worst share copies from the best share, at least one member each."""
    explore: Literal["noise", "multiply", "resample"] = "noise"
    """How a copy's values change: normal noise, one of `factors`, or a fresh draw from the prior."""
    noise: dict[str, Annotated[float, Field(ge=0)]] = {}
    """Deviation of the noise in raw units (log10 for `loguniform`), such as `{ lr = 0.5 }`."""
    noise_share: float = Field(0.1, ge=0)
    """Deviation for names not in `noise`, as a share of the prior's width."""
    factors: list[Annotated[float, Field(gt=0)]] = Field([0.8, 1.2], min_length=1)
    """What `multiply` chooses from."""
    resample: float = Field(0.0, ge=0, le=1)
    """Chance that a value is drawn from its prior in place of noise or a factor."""

    def check(self, preset: Preset) -> None:
        if self.population < 2:
            raise Refusal("method.population", "PBT needs at least 2 members")
        if preset.kind == "trainer" and not preset.code.mutable:
            reason = "PBT needs the names that train() applies on each call, or it would report values never used"
            raise Refusal("code.mutable", f"is missing: {reason}")
        super().check(preset)
        perturbed = [name for name in preset.space.priors if name in preset.mutable]
        for name in self.noise:
            if name not in perturbed:
                reason = "cannot change while a member trains" if name in preset.space.priors else "has no prior"
                raise Refusal(f"method.noise.{name}", f"{reason}. {suggest(name, perturbed)}")

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        exploit, explore = (table.get(key, cls.model_fields[key].default) for key in ("exploit", "explore"))
        used = {"confidence": exploit == "welch", "window": exploit == "welch", "fraction": exploit == "truncation"}
        used |= {"noise": explore == "noise", "noise_share": explore == "noise", "factors": explore == "multiply"}
        return [f"method.{key}" for key, matters in (used | {"resample": explore != "resample"}).items() if not matters]


class HalvingConfig(Search):
    """Successive halving: train all, stop the worse part, go on with the rest."""

    module = "halving"
    name: Literal["halving"] = "halving"
    eta: int = Field(2, ge=2, le=1000)
    """One member in `eta` survives each rung."""
    rung: Length | None = None
    """Length of the first rung; `train.eval_every` by default."""
    grow: bool = False
    """Each rung ends `eta` times as late as the one before. Otherwise rungs are of equal length."""

    def check(self, preset: Preset) -> None:
        if self.population < 2:
            raise Refusal("method.population", "halving needs at least 2 members")
        super().check(preset)
        _refuse_patience(preset, "halving stops members by rank")

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        return _PATIENCE

    def lengths(self) -> dict[str, int | str | None]:
        return {"rung": self.rung}


class HyperbandConfig(MethodConfig):
    """Hyperband: brackets of halving, from many short trials to a few long ones."""

    module = "hyperband"
    steering = Search.steering
    name: Literal["hyperband"] = "hyperband"
    eta: int = Field(3, ge=2, le=1000)
    """One member in `eta` survives each rung."""
    rung: Length | None = None
    """The shortest trial; `train.eval_every` by default. The longest is the budget under `[train]`."""

    def check(self, preset: Preset) -> None:
        if not preset.train.budget:
            raise Refusal("train.steps", "Hyperband needs steps or epochs: the length of its longest trial")
        _refuse_patience(preset, "Hyperband stops members by rank")
        longest, shortest = span(preset.train.budget), span(self.rung or preset.train.interval)
        if longest.in_epochs == shortest.in_epochs:  # Otherwise the rows decide, at the start.
            self.brackets(longest.amount, shortest.amount, preset.space)

    def lengths(self) -> dict[str, int | str | None]:
        return {"rung": self.rung}

    def headcount(self, preset: Preset, ticks: Ticks) -> int:
        lengths = ticks(preset.train.budget or 1), ticks(self.rung or preset.train.interval)
        return sum(members for members, _ in self.brackets(*lengths, preset.space))

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        return _PATIENCE

    def brackets(self, longest: float, shortest: float, space: Space) -> list[tuple[int, int]]:
        """Each bracket's members and cuts, by integer arithmetic: log(243) / log(3) is below 5 in floats."""
        if shortest > longest:
            raise Refusal("method.rung", "the shortest trial is longer than the budget")
        most = 0
        while shortest * self.eta ** (most + 1) <= longest:
            most += 1
        brackets = [(-(-(most + 1) * self.eta**cuts // (cuts + 1)), cuts) for cuts in range(most, -1, -1)]
        if (total := sum(members for members, _ in brackets)) > MAX_MEMBERS:
            raise Refusal("method.rung", f"makes {total:,} members, over the limit of {MAX_MEMBERS:,}")
        if space.priors and brackets[0][0] > (size := space.size()):
            reason = f"the first bracket has {brackets[0][0]:,} members, but the space holds only {size:,}"
            raise Refusal("method.rung", reason)
        return brackets


class Change(Section):
    at: Length
    """When the values change."""
    params: Params
    """The new values."""


class TrainConfig(MethodConfig):
    """One configuration, with early stopping and the test score of its best weights."""

    module = "single"
    retunes = True
    steering = ("budget", "retune")
    name: Literal["train"] = "train"
    changes: list[Change] = []
    """New values along the way, such as the schedule that PBT found."""

    def check(self, preset: Preset) -> None:
        _refuse_priors(preset, "train runs one configuration. Give it a value, or use a searching method")
        for index, change in enumerate(self.changes):
            where = f"method.changes.{index}.params"
            changed = Space(preset.params | change.params, preset.kind, where)
            for name in change.params:
                if name not in preset.mutable or name in changed.priors or changed.idle(name):
                    raise Refusal(f"{where}.{name}", "should be a constant that can change while a member trains")

    def lengths(self) -> dict[str, int | str | None]:
        return {f"changes.{index}.at": change.at for index, change in enumerate(self.changes)}

    def varied(self, preset: Preset) -> list[str]:
        return list(dict.fromkeys(name for change in self.changes for name in change.params))


class LrFindConfig(MethodConfig):
    """The learning-rate range test: raise the rate after each minibatch and watch the loss."""

    module = "lr_find"
    retunes, ranks = True, False
    name: Literal["lr-find"] = "lr-find"
    lr_start: float = Field(1e-5, gt=0)
    """The first rate."""
    lr_end: float = Field(10.0, gt=0)
    """The sweep ends here, if the loss has not diverged and the budget has not run out."""
    factor: float | None = Field(None, gt=1)
    """Multiplies the rate after each step. By default it reaches `lr_end` at the budget, or in 300 steps."""
    seeds: int = Field(5, gt=0, le=1000)
    """Sweeps, each from its own weights and data order."""
    smoothing: float = Field(0.98, ge=0, lt=1)
    """Decay of the moving average of the loss."""

    def check(self, preset: Preset) -> None:
        if self.lr_start >= self.lr_end:
            raise Refusal("method.lr_start", f"should be below lr_end, which is {self.lr_end:g}")
        if "lr" in preset.params:
            raise Refusal("params.lr", "the range test sets the rate itself, from method.lr_start")
        if preset.kind != "trainer" and preset.params.get("schedule", "constant") != "constant":
            raise Refusal("params.schedule", "the range test sets the rate itself")
        if "lr" not in preset.mutable:
            raise Refusal("code.mutable", "should list lr, which the range test changes at every step")
        _refuse_priors(preset, "the range test sweeps one configuration. Give it a value")
        _refuse_patience(preset, "the range test stops when the loss diverges")

    def varied(self, preset: Preset) -> list[str]:
        return ["lr"]

    def headcount(self, preset: Preset, ticks: Ticks) -> int:
        return self.seeds

    @classmethod
    def unused(cls, table: Mapping[str, Any]) -> Collection[str]:
        return (*_PATIENCE, "train.eval_every", "train.eval_train", "params.lr", "params.schedule")


class Variant(Section):
    label: str = Field(min_length=1, max_length=200)
    """Its name in tables and charts."""
    params: Params = {}
    """Overrides `[params]`, and may bring choices of its own."""


class CompareConfig(MethodConfig):
    """A grid of variants and choices, each cell repeated under several seeds."""

    module = "compare"
    name: Literal["compare"] = "compare"
    seeds: int = Field(5, gt=0, le=1000)
    """Trainings in each cell."""
    variants: list[Variant] = Field([], max_length=1000)
    """The rows of the grid. Each is crossed with every `choices` prior."""
    score_on: Literal["valid", "test"] = "valid"
    """`test` trains on the validation rows too and reports test scores. Only for reproducing a paper."""

    def spaces(self, preset: Preset) -> list[Space]:
        spaces = []
        for index, variant in enumerate(self.variants):
            shared = preset.params
            if variant.params.keys() & {"hidden", "width", "depth"} and preset.kind == "mlp":
                other_form = ("width", "depth") if "hidden" in variant.params else ("hidden",)
                shared = {name: value for name, value in shared.items() if name not in other_form}
            spaces.append(Space(shared | variant.params, preset.kind, f"method.variants.{index}.params"))
        return spaces or [preset.space]

    def check(self, preset: Preset) -> None:
        spaces = self.spaces(preset)
        labels = [variant.label for variant in self.variants]
        for index, space in enumerate(spaces):
            own = self.variants[index].params if self.variants else {}
            where = f"method.variants.{index}"
            if self.variants and labels[index] in labels[:index]:
                raise Refusal(f"{where}.label", "is used twice")
            for name in space.names:
                key = f"{where}.params.{name}" if name in own else f"params.{name}"
                if name in space.priors and not space.priors[name].options:
                    raise Refusal(key, "compare needs a grid: write choices([…]) or a constant")
                if name in own and (reason := space.idle(name)):
                    raise Refusal(key, f"would be ignored with {reason}")
        if not self.variants and not preset.space.priors:
            raise Refusal("method.variants", "the grid is empty: add variants, or a choices([…]) prior")
        cells = sum(math.prod(prior.size for prior in space.priors.values()) for space in spaces)
        if cells * self.seeds > MAX_MEMBERS:
            raise Refusal("method.seeds", f"the grid is over the limit of {MAX_MEMBERS:,} trainings")

    def headcount(self, preset: Preset, ticks: Ticks) -> int:
        return len(self.cells(preset)) * self.seeds

    def cells(self, preset: Preset) -> list[tuple[str, Params, Params]]:
        """Each cell's variant label, its choices, and all its hyperparameters."""
        labels = [variant.label for variant in self.variants] or [""]
        return [
            (label, {name: params[name] for name in space.priors if name in params}, params)
            for label, space in zip(labels, self.spaces(preset), strict=True)
            for params in space.grid()
        ]

    def varied(self, preset: Preset) -> list[str]:
        values: dict[str, set[str]] = {}
        cells = [params for _, _, params in self.cells(preset)]
        for name in dict.fromkeys(name for params in cells for name in params):
            values[name] = {identity({name: params.get(name)}) for params in cells}
        return [name for name, seen in values.items() if len(seen) > 1]


def _refuse_priors(preset: Preset, reason: str) -> None:
    for name in preset.space.priors:
        raise Refusal(f"params.{name}", reason)


def _refuse_patience(preset: Preset, reason: str) -> None:
    if preset.train.patience:
        raise Refusal("train.patience", f"would be ignored: {reason}")


AnyMethod = PbtConfig | RandomConfig | TrainConfig | HalvingConfig | HyperbandConfig | LrFindConfig | CompareConfig
METHODS: dict[str, Any] = {model.model_fields["name"].default: model for model in get_args(AnyMethod)}
