"""This version against another checkout of the project, to see that a change has cost no speed."""

from benchmarks.harness import in_turn, options, ours
from benchmarks.peers import DIGITS, PRESETS, SMALL, mnist


def checkout():
    """The built-in rows of `peers` and some of a user's model. A ratio above 1 is in this version's favour."""
    if not options.checkout:
        return print("  Name one with --checkout")
    row = "method.variants=[{ label = 'row', params = { optimizer = 'sgd', momentum = 0.9 } }]"
    model = "params.hidden=", "method.population=32", "train.steps=1000"
    rows = {
        "mnist-pbt, whole process": ("mnist-pbt", mnist(), "train.steps=2000", "train.patience=0"),
        "PBT on digits": (DIGITS, "train.steps=2000"),
        "random search": (SMALL,),
        "halving": (SMALL, "method.name=halving", "method.population=128", "method.grow=true", "train.steps=1600"),
        "iris-halving": ("iris-halving",),
        "mnist-lr-find": ("mnist-lr-find", mnist(), "method.seeds=6"),
        "an optimizer row": ("mnist-optimizers", mnist(), row, "method.seeds=2", "train.epochs=1"),
        "a user's MLP": (SMALL, f"code.model={PRESETS / 'nets.py'}:mlp", *model),
        "with LayerNorm, whole process": (SMALL, f"code.model={PRESETS / 'nets.py'}:normed", *model),
    }
    for name, arguments in rows.items():
        whole = name.endswith("whole process")
        in_turn(
            {name: ours(*arguments, whole=whole), "the other": ours(*arguments, whole=whole, checkout=options.checkout)}
        )
    return None


BENCHES = [checkout]
