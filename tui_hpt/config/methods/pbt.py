"""Settings of population based training."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from tui_hpt.config.base import Refusal
from tui_hpt.config.methods.base import Search
from tui_hpt.errors import suggest

if TYPE_CHECKING:
    from tui_hpt.config.preset import Preset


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
