"""The exceptions that scripts catch by name, and the refusal of what needs W&B's servers."""

from __future__ import annotations

from typing import Any, Callable, NoReturn

STAND_IN = "hpt-tui's offline stand-in for wandb"


class Error(Exception):
    pass


class UsageError(Error):
    pass


class CommError(Error):
    pass


class ConfigError(Error):
    pass


def refused(name: str, cure: str) -> Callable[..., NoReturn]:
    """A function that raises when it is called, so that a script may still import it."""

    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise UsageError(f"wandb.{name} needs W&B's servers, and this is {STAND_IN}. {cure}")

    return refuse
