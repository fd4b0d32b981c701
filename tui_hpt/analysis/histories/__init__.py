"""Other tools' histories as they export them: Optuna, Ray Tune, W&B, MLflow, scikit-learn, and plain tables."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass
class Said:
    """What the user has said of a history's columns."""

    metric: str | None = None
    params: Collection[str] = ()
    ignored: Collection[str] = ()
