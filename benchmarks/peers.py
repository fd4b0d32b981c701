"""Each method against the tool that people use for it today."""

import statistics
from pathlib import Path

from benchmarks.harness import CORES, in_turn, options, ours, side, spread

PRESETS = Path(__file__).with_name("presets")
SMALL = str(PRESETS / "small-nets.toml")
DIGITS = str(PRESETS / "digits.toml")
PLAIN = "plain PyTorch, a process a core"


def mnist():
    return f"data.path={options.mnist}"


def _pbt():
    return ours("mnist-pbt", mnist(), "train.steps=2000", "train.patience=0", whole=True)


def pbt_plain():
    """mnist-pbt for 2,000 steps, whole process. The plain side replaces no members."""
    in_turn(
        {"ours": _pbt(), PLAIN: side("others.plain:mnist_population", whole=True, folder=options.mnist, steps=2000)}
    )


def pbt_ray_tune():
    """mnist-pbt for 2,000 steps, whole process."""
    shared = {"whole": True, "offline": True, "folder": options.mnist, "steps": 2000}
    tune = {f"Ray Tune, exploit every {n}": side("others.ray_tune:pbt", exploit_every=n, **shared) for n in (100, 500)}
    in_turn({"ours": _pbt()} | tune)


def flops():
    """The training steps of mnist-pbt against a 4096 × 4096 float32 product."""
    rounds = [side("inside:flops", assignment=mnist())() for _ in range(options.repeats)]
    print(f"  ours {statistics.median(one['ours'] for one in rounds) / 1e9:.0f} GFLOP/s")
    for name in ("torch's default", "the library that we use"):
        share = spread((one["ours"] / one[name] for one in rounds), ".0%")
        print(f"  {name}: {statistics.median(one[name] for one in rounds) / 1e9:.0f} GFLOP/s; our share {share}")


def random_search():
    """256 nets of 64-32-32-10 on digits, with Adam, 500 steps each."""
    peer = side("others.optuna_study:small_nets", preset=SMALL, trials=256, steps=500, every=100, halving=False)
    in_turn({"ours": ours(SMALL), "Optuna + plain PyTorch": peer})


def halving():
    """128 such nets, halved at 100, 200, 400, 800 and 1,600 steps."""
    settings = "method.name=halving", "method.population=128", "method.grow=true", "train.steps=1600"
    peer = side("others.optuna_study:small_nets", preset=SMALL, trials=128, steps=1600, every=100, halving=True)
    in_turn({"ours": ours(SMALL, *settings), "Optuna's halving pruner": peer}, by_work=True)


def iris_halving():
    """The shipped preset."""
    in_turn({"ours": ours("iris-halving"), "scikit-learn's partial_fit": side("others.scikit:iris_halving")})


def lr_find():
    """Six sweeps of mnist-lr-find, by their steps a second. The score is the rate at the lowest loss."""
    peer = side("others.lr_finder:sweeps", assignments=[mnist()], seeds=6)
    in_turn({"ours": ours("mnist-lr-find", mnist(), "method.seeds=6"), "torch-lr-finder": peer}, by_work=True)


def optimizer_rows():
    """Rows of mnist-optimizers: five rates and two seeds, for one epoch."""
    rows = [
        {"optimizer": "sgd"},
        {"optimizer": "sgd", "momentum": 0.9},
        {"optimizer": "adagrad"},
        {"optimizer": "rmsprop"},
    ]
    for row in rows:
        params = ", ".join(f"{name} = {value!r}" for name, value in row.items())
        variant = f"method.variants=[{{ label = 'row', params = {{ {params} }} }}]"
        peer = side("others.plain:optimizer_row", assignments=[mnist()], seeds=2, settings=row)
        in_turn(
            {
                f"ours, {params}": ours("mnist-optimizers", mnist(), variant, "method.seeds=2", "train.epochs=1"),
                PLAIN: peer,
            }
        )


def own_model():
    """A user's model as code.model, against the user's own loop. Those of a few members are of whole processes."""
    cases = ("mlp", 32, 1000), ("normed", 32, 1000), ("normed", 1, 10_000), ("cnn", 4, 1000), ("wide", 2, 1000)
    for name, members, steps in cases:
        whole = members < 32
        model = f"{PRESETS / 'nets.py'}:{name}"
        sets = f"code.model={model}", "params.hidden=", f"method.population={members}", f"train.steps={steps}"
        loop = {"preset": SMALL, "model": model, "params": {"batch_size": 32}, "members": members, "steps": steps}
        in_turn(
            {
                f"ours, {members} × {name}": ours(SMALL, *sets, whole=whole),
                "their loop": side("others.plain:own_loop", whole=whole, every=100, **loop),
            }
        )


def sixteen_cnns():
    """As code.model, by default and with a worker a core."""
    for name, steps, data in (("cnn", 400, ()), ("pooling", 200, ("data.source=mnist", mnist()))):
        model = f"{PRESETS / 'nets.py'}:{name}"
        sets = f"code.model={model}", "params.hidden=", "method.population=16", f"train.steps={steps}", *data
        sets += (f"train.eval_every={steps // 2}",)
        loops = side("others.plain:own_loops", preset=SMALL, assignments=data, model=model, steps=steps)
        spread_out = ours(SMALL, *sets, f"compute.workers={CORES}")
        in_turn(
            {"their loop, a process a core": loops, f"ours, {name}": ours(SMALL, *sets), "a worker a core": spread_out}
        )


def augmented():
    """Sixteen small nets of two widths on a Dataset whose augmentation is most of the work."""
    source = f"{PRESETS / 'augmented.py'}:splits"
    sets = (
        f"data.source={source}",
        "params.hidden=choices([[32, 32], [48, 48]])",
        "method.population=16",
        "train.steps=200",
    )
    in_turn({"ours": ours(SMALL, *sets), PLAIN: side("others.plain:augmented", source=source, steps=200)})


BENCHES = [
    pbt_plain,
    pbt_ray_tune,
    flops,
    random_search,
    halving,
    iris_halving,
    lr_find,
    optimizer_rows,
    own_model,
    sixteen_cnns,
    augmented,
]
