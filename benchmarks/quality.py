"""Which method finds the best model for the same number of member-steps."""

import statistics

from benchmarks.harness import options, side
from benchmarks.peers import DIGITS

SEEDS, STEPS, EVERY, MEMBERS = 5, 1500, 50, 16
BUDGET = STEPS * MEMBERS
DATA = ("mnist", "digits", "breast-cancer", "wine", "diabetes")
METHODS = {
    "PBT: Welch with no grace, noise": ["method.grace=0"],
    "PBT: truncation, noise": ["method.exploit=truncation"],
    "PBT: tournament, noise": ["method.exploit=tournament"],
    "PBT: truncation, multiply": ["method.exploit=truncation", "method.explore=multiply"],
    "PBT: truncation, resample": ["method.exploit=truncation", "method.explore=resample"],
    "random": ["method.name=random"],
    # 128 × 50 + 64 × 50 + 32 × 100 + 16 × 200 + 8 × 400 + 4 × 700 = 22,000
    "halving": ["method.name=halving", "method.population=128", "method.grow=true"],
}


def ours(assignments):
    from tui_hpt.config import library, loading
    from tui_hpt.hosting.host import Host

    scores = []
    for seed in range(SEEDS):
        job = Host().start(loading.load(library.find(DIGITS).path, [*assignments, f"seed={seed}"]), "quality")
        job.ended.result()
        view = job.run.read().view
        assert view.member_steps <= BUDGET
        scores.append(view.ended.test[view.metric])
    return scores


def methods():
    """Test accuracy in percent (R² for diabetes), mean ± deviation over five seeds, at 24,000 member-steps."""
    print("  | Method | " + " | ".join(DATA) + " |")
    for name in (*METHODS, "Optuna: TPE, Hyperband pruner"):
        cells = []
        for data in DATA:
            sets = [f"data.source={data}", "params.hidden=[64, 64]", "params.dropout=", "device=cpu"]
            sets += [f"train.steps={STEPS}", f"train.eval_every={EVERY}"]
            sets += {"mnist": [f"data.path={options.mnist}"], "diabetes": ["train.metric=r2"]}.get(data, [])
            lengths = {"seeds": SEEDS, "steps": STEPS, "every": EVERY, "budget": BUDGET}
            peer = side("others.optuna_study:tpe", preset=DIGITS, assignments=sets, **lengths)
            scores = (side("quality:ours", assignments=sets + METHODS[name]) if name in METHODS else peer)()
            cells.append(f"{100 * statistics.mean(scores):.2f} ± {100 * statistics.stdev(scores):.2f}")
        print(f"  | {name} | {' | '.join(cells)} |", flush=True)


def steps_to_98(preset, assignment):
    from tui_hpt.config import library, loading
    from tui_hpt.hosting.host import Host

    found = []
    for seed in range(SEEDS):
        job = Host().start(loading.load(library.find(preset).path, [assignment, f"seed={seed}"]), preset)
        job.ended.result()
        view = job.run.read().view
        steps = view.history["step"][view.history["valid_accuracy"] >= 0.98]
        reached = f"98% at {steps.min() * len(view.members):,.0f}" if len(steps) else "never 98%"
        scores = f"validation {view.best.valid['accuracy']:.2%}, test {view.ended.test['accuracy']:.2%}"
        found.append(f"{reached} of {view.member_steps:,} member-steps, {view.seconds:.0f} s; {scores}")
    return found


def fast_recipe():
    """Member-steps until a member reaches 98% on validation, for seeds 0 to 4."""
    for preset in ("mnist-pbt", "mnist-pbt-fast"):
        for line in side("quality:steps_to_98", preset=preset, assignment=f"data.path={options.mnist}")():
            print(f"  {preset}: {line}")


BENCHES = [methods, fast_recipe]
