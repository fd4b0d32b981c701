"""The `[method]` table: one model for each method, and the registry of methods."""

from typing import Any, get_args

from tui_hpt.config.methods.compare import CompareConfig
from tui_hpt.config.methods.halving import HalvingConfig
from tui_hpt.config.methods.hyperband import HyperbandConfig
from tui_hpt.config.methods.lr_find import LrFindConfig
from tui_hpt.config.methods.pbt import PbtConfig
from tui_hpt.config.methods.random_search import RandomConfig
from tui_hpt.config.methods.search import SearchConfig
from tui_hpt.config.methods.single import TrainConfig

AnyMethod = (
    SearchConfig
    | PbtConfig
    | RandomConfig
    | TrainConfig
    | HalvingConfig
    | HyperbandConfig
    | LrFindConfig
    | CompareConfig
)
METHODS: dict[str, Any] = {model.model_fields["name"].default: model for model in get_args(AnyMethod)}
