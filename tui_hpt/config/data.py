"""The `[data]` table, and the scores that the built-in engine gives."""

import re
from collections.abc import Collection
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PrivateAttr, model_serializer, model_validator

from tui_hpt.config.base import Refusal, Section, require_plain
from tui_hpt.errors import suggest

SMALL_SETS = ("digits", "iris", "wine", "breast-cancer", "diabetes")
IDX_SETS = ("mnist", "fashion-mnist", "idx")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".data", ".parquet", ".pq", ".gz")

CLASSIFICATION_METRICS = ("accuracy", "error", "balanced_accuracy", "loss")
REGRESSION_METRICS = ("rmse", "mae", "r2", "loss")
BUILT_IN_METRICS = tuple(dict.fromkeys(CLASSIFICATION_METRICS + REGRESSION_METRICS))
SIZE_METRIC = "parameters"
"""The number of a model's weights. It is among the scores where a preset names it."""
MAXIMIZED = ("accuracy", "balanced_accuracy", "r2")
LOSS_NAMES = ("loss", "val_loss", "valid_loss")
"""What a validation loss may be called. It decides between members whose metric ties."""

_TABLE_KEYS = (
    "target",
    "drop",
    "categorical",
    "weight",
    "split",
    "split_by",
    "valid_file",
    "test_file",
    "decimal",
    "date_format",
)
KEYS = {
    "small": ("valid", "test"),
    "idx": ("path", "valid"),
    "table": (*_TABLE_KEYS, "task", "valid", "test"),
    "npz": ("task", "valid", "test"),
    "function": ("task", "valid", "test", "workers", "options"),
}
"""The keys that only some forms of source use."""


def form_of(source: str) -> str | None:
    if source in SMALL_SETS + IDX_SETS:
        return "small" if source in SMALL_SETS else "idx"
    suffix = PurePath(source).suffix.lower()
    return (
        "function" if ".py:" in source else "npz" if suffix == ".npz" else "table" if suffix in TABLE_SUFFIXES else None
    )


def _source(value: str) -> str:
    name = value.strip().lower().replace("_", "-").replace(" ", "-")
    if name in SMALL_SETS + IDX_SETS:
        return name
    if form := form_of(value):
        return _reference(value) if form == "function" else value
    hint = suggest(value, SMALL_SETS + IDX_SETS)
    raise ValueError(f"'{value}' is not a data set, a CSV, TSV, Parquet or NPZ file, or file.py:function. {hint}")


def _reference(value: str) -> str:
    if not re.fullmatch(r"(?s).+\.py:[^\W\d]\w*", value):
        raise ValueError(f"should be a file and a name in it, as in \"net.py:build\", not '{value}'")
    return value


Reference = Annotated[str, AfterValidator(_reference)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Data(Section):
    model_config = ConfigDict(defer_build=False)  # A preset serialises it by its own class, which must be ready.

    source: Annotated[str, AfterValidator(_source)] | None = None
    """digits, iris, wine, breast-cancer, diabetes, mnist, fashion-mnist, idx, a file, or `"file.py:function"`."""
    path: str | None = None
    """The folder with the IDX files. Without it, MNIST and Fashion-MNIST are downloaded once."""
    target: Names = []
    """A table's column to predict, or several for regression."""
    task: Literal["classification", "regression"] | None = None
    """By default labels, and a few whole numbers that repeat, are classes."""
    drop: Names = []
    """Columns to leave out."""
    categorical: Names = []
    """Columns to take as categories, whatever they look like."""
    weight: str | None = None
    """A column that weights each row, in the loss and in every score."""
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(gt=0)]] | None = None
    """Weights classes in the loss: `"balanced"`, or a table such as `{ rare = 5 }`."""
    normalize: Literal["total", "feature", "unit", "none"] | None = None
    """Fitted on the training split. By default `total` for images, `none` for a function, and else `feature`."""
    split: Literal["random", "time", "group"] | None = None
    """`random` is stratified, and the default unless the table holds dates."""
    split_by: str | None = None
    """The column with the time or the group."""
    valid: float | None = Field(None, gt=0, lt=1)
    """Share of the rows for validation: 0.2 by default, or the last sixth of IDX training files."""
    test: float | None = Field(None, ge=0, lt=1)
    """Share of the rows for the test split: 0.2 by default, or none if you bring a validation split."""
    valid_file: str | None = None
    """A table with the validation rows."""
    test_file: str | None = None
    """A table with the test rows."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the split alone, so that runs under different seeds are scored on the same rows."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the table leaves it in doubt."""
    date_format: str | None = None
    """Such as `"%d/%m/%Y"`, where the table leaves it in doubt."""
    workers: int = Field(0, ge=0, le=256)
    """Processes that read a Dataset."""
    options: Annotated[dict[str, Any], AfterValidator(require_plain)] = {}
    """Keyword arguments for the function."""

    @property
    def form(self) -> str | None:
        return form_of(self.source) if self.source else None

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that this data can have, as far as is known before it is read."""
        if self.source == "diabetes" or self.task == "regression":
            return REGRESSION_METRICS
        return CLASSIFICATION_METRICS if self.task or self.form in ("small", "idx") else BUILT_IN_METRICS

    def shares_beside(self, given: Collection[str] = ()) -> tuple[float, float]:
        """The shares of the source for validation and test, when the user brings the splits in `given`."""
        for name in ("valid", "test"):
            if name in given and getattr(self, name):
                raise Refusal(f"data.{name}", f"would be ignored, since you bring the {name} split")
        own = "valid" in given or "test" in given
        return 0 if "valid" in given else self.valid or 0.2, (0 if own else 0.2) if self.test is None else self.test

    def files(self) -> list[str]:
        own = [self.source] if self.form in ("table", "npz", "function") else []
        return [file for file in (*own, self.valid_file, self.test_file) if file]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (form := self.form):
            return self
        for name in {key for keys in KEYS.values() for key in keys} - {*KEYS[form]}:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise Refusal(f"data.{name}", f"would be ignored with this source. It goes with: {_users_of(name)}")
        if self.source == "idx" and not self.path:
            raise Refusal("data.path", "should name the folder with the IDX files")
        if form == "table" and not self.target:
            raise Refusal("data.target", "is missing: name the column to predict")
        if self.split == "group" and not self.split_by:
            raise Refusal("data.split_by", "should name the column that holds the group")
        if self.split_by and self.split not in ("time", "group"):
            raise Refusal("data.split", 'should be "time" or "group", to say what split_by holds')
        given = [name for name, file in (("valid", self.valid_file), ("test", self.test_file)) if file]
        if form != "idx" and sum(self.shares_beside(given)) >= 1:
            raise Refusal("data.valid", "with data.test, it leaves no rows to train on")
        return self


def _users_of(key: str) -> str:
    words = {
        "small": "scikit-learn's sets",
        "idx": "IDX files",
        "table": "tables",
        "npz": "NPZ files",
        "function": "functions",
    }
    return ", ".join(words[form] for form, keys in KEYS.items() if key in keys)


class TrainerData(Data):
    """An own loop reads its own data, so its `[data]` table may hold anything."""

    _table: dict[str, Any] = PrivateAttr({})

    @classmethod
    def of(cls, table: Any) -> "TrainerData":
        if not isinstance(table, dict):
            raise ValueError("should be a table")
        made = cls()
        made._table = require_plain(table)
        return made

    @model_serializer
    def table(self) -> dict[str, Any]:
        return dict(self._table)

    def files(self) -> list[str]:
        return [value for key in ("source", "path") if isinstance(value := self._table.get(key), str)]
