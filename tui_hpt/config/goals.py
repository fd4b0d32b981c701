"""What a run aims at: its objectives, and the requirements that a winner has to meet."""

import math
import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, PlainValidator

from tui_hpt.config.conditions import ORDERINGS

MAX_OBJECTIVES = 8
LOWER_IS_BETTER = r"loss|err|error|rmse|mse|mae|mape|nll|perplexity|ppl|wer|cer|bpc|fid"
HIGHER_IS_BETTER = r"acc|accuracy|auc|auroc|f1|r2|precision|recall|bleu|reward|iou|miou|map|dice|psnr|ssim|ndcg"
_BARELY = 1e-12
"""The shortfall of a score that lies on the bound of a strict requirement."""


class Objective(NamedTuple):
    metric: str
    maximize: bool


class Requirement(NamedTuple):
    metric: str
    operator: str
    bound: float

    def __str__(self) -> str:
        return f"{self.metric} {self.operator} {self.bound:.12g}"

    def shortfall(self, score: float | None) -> float:
        """0 if the score meets it, or else its distance from the bound as a share of that."""
        if score is None or math.isnan(score):
            return math.inf
        if ORDERINGS[self.operator](score, self.bound):
            return 0.0
        return max(abs(score - self.bound) / (abs(self.bound) or 1), _BARELY)


def is_named_like(words: str, name: str) -> bool:
    """Whether a name is such a metric, as `val/acc_top1` is, and `loss_weight` is not."""
    suffixes = r"([^a-z]?(top|@)?\d+|[^a-z](mean|avg|best|min|max|std|val|test|score|epoch))*"
    return re.fullmatch(rf"(.*[^a-z])?({words}){suffixes}", name.lower()) is not None


def usual_direction(name: str) -> bool | None:
    """Whether a score of this name is to be maximised, where its name settles that."""
    lower, higher = is_named_like(LOWER_IS_BETTER, name), is_named_like(HIGHER_IS_BETTER, name)
    is_negated = re.search(r"(^|[^a-z])neg(ative)?[^a-z]", name.lower())  # As scikit-learn's `neg_log_loss` is.
    return higher if lower != higher and not is_negated else None


def parse_requirement(text: str) -> Requirement:
    number = r"[-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
    plain = text.replace("≤", "<=").replace("≥", ">=")
    if len(text) > 300 or not (found := re.fullmatch(rf"\s*([^<>=]*[^<>=\s])\s*([<>]=?)\s*({number})\s*", plain)):
        raise ValueError(
            f'should be a score, one of <, <=, > and >=, and a number, such as "latency_ms <= 20", not {text[:60]!r}'
        )
    return Requirement(found[1], found[2], float(found[3]))


def _requirements(value: Any) -> Any:
    texts = [value] if isinstance(value, str) else value
    if isinstance(texts, list):
        for text in texts:
            parse_requirement(str(text))
    return texts


def _one_or_several(value: Any, what: str, allowed: tuple[str, ...] = ()) -> Any:
    items = value if isinstance(value, list) else [value]
    if value is None:
        return None
    if not all(isinstance(item, str) and item and (not allowed or item in allowed) for item in items):
        raise ValueError(f"should be {what}, or a list of those, not {str(value)[:60]!r}")
    if not 0 < len(items) <= MAX_OBJECTIVES:
        raise ValueError(f"should list from 1 to {MAX_OBJECTIVES}")
    return items if len(items) > 1 else items[0]


Direction = Literal["max", "min"]
Metrics = Annotated[str | list[str] | None, PlainValidator(lambda value: _one_or_several(value, "a score's name"))]
Directions = Annotated[
    Direction | list[Direction] | None,
    PlainValidator(lambda value: _one_or_several(value, '"max" or "min"', ("max", "min"))),
]
Requirements = Annotated[list[str], BeforeValidator(_requirements)]
