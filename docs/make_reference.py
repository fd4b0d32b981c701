"""Write docs/presets.md from the preset models. A test holds the two together."""

from pathlib import Path

from tui_hpt.config import hyperparameters, methods
from tui_hpt.config.code import Code
from tui_hpt.config.data import Data
from tui_hpt.config.loading import inline
from tui_hpt.config.methods.changes import Change
from tui_hpt.config.methods.compare import Variant
from tui_hpt.config.preset import Preset
from tui_hpt.config.sections import Checkpoint, Compute, Train
from tui_hpt.editing import form

INTRODUCTION = """# Preset reference

<!-- Written by make_reference.py from the models. -->

A preset is a TOML file in UTF-8. Unknown keys are refused, and so are settings that would be ignored. A length is a
number of steps, or text such as `"2 epochs"`. `hpt-tui presets NAME` prints a shipped preset to start from.

Under `[method]`, `code = "mine.py:Method"` names [your own subclass](python.md#your-own-method) of any method.

## Priors

Each name under `[params]` is a constant or a prior. A prior is text, which is parsed and never evaluated:

| Prior | Draws |
|---|---|
| `"uniform(0, 0.5)"` | Evenly between its bounds |
| `"loguniform(1e-5, 1)"` | Evenly in the logarithm |
| `"normal(0, 1)"` | Around a mean, with a deviation |
| `"lognormal(-7, 1)"` | The same in the natural logarithm. Both are cut off four deviations from the mean |
| `"beta(2, 5)"` | Between 0 and 1, from a beta distribution |
| `"choices([[64], [128, 128]])"` | One of the values |
| `"choices(['sgd', 'adam'], weights=[1, 3])"` | One of the values, in these proportions |
| `"loguniform(32, 256, q=8)"` | Any range, rounded to a multiple of `q`. A whole `q` gives whole numbers |
| `"uniform(1, 4, discrete=True)"` | Whole numbers, both ends included |
| `"uniform(16, 256, discrete=True, shape=3)"` | A list of draws |

A prior inside a table, as in `optim.lr = "loguniform(1e-5, 1)"`, is searched too. It goes by that dotted name in
results and in `code.mutable`, and reaches your code in its table, as `params["optim"]["lr"]`. There, a backslash in
front keeps such text as it is.

Under `[when]`, a name can have [a condition](search.md#conditions), such as `momentum = "optimizer == 'sgd'"`.
"""


def rows(model, but=()):
    yield from ("| Key | Default | Meaning |", "|---|---|---|")
    for name, field in model.model_fields.items():
        if field.description and name not in but:
            given = field.default not in (None, "", [], {}) and not field.is_required()
            default = f"`{inline(field.default).as_string()}`" if given else ""
            if model is hyperparameters.Hyperparameters and name in ("lr", "eps", "weight_decay"):
                default = "The optimizer's"
            meaning = " ".join(field.description.split())
            options = [f"`{option}`" for option in form.options_of(field.annotation) if isinstance(option, str)]
            if not all(option in meaning for option in options):
                meaning += f" Takes {', '.join(options)}."
            yield f"| `{name}` | {default} | {meaning} |"


def page():
    lines = [INTRODUCTION, "## Top level", "", *rows(Preset)]
    tables = {"data": Data, "params": hyperparameters.Hyperparameters, "train": Train, "code": Code}
    for name, model in (tables | {"checkpoint": Checkpoint, "compute": Compute}).items():
        lines += ["", f"## `[{name}]`", "", *rows(model)]
        if name == "params":
            lines += [
                "",
                "With your own code, any other name passes through to it. Optimizers have torch's defaults:",
                "",
            ]
            for optimizer, settings in hyperparameters.OPTIMIZERS.items():
                values = ", ".join(f"{key} {str(value).lower()}" for key, value in settings.items())
                lines.append(f"- `{optimizer}`: {values}")
    for name, model in methods.METHODS.items():
        lines += ["", f'## `[method]` with `name = "{name}"`', "", model.__doc__, "", *rows(model, but=["code"])]
    for key, model in (("variants", Variant), ("changes", Change)):
        lines += ["", f"## Each of `method.{key}`", "", *rows(model)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("presets.md").write_text(page(), "utf-8")
