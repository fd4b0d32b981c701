"""Our sides that call into the package, where the installed program would time more than is wanted."""

import contextlib
import itertools
import math
import time
from itertools import pairwise
from pathlib import Path
from random import Random

from tui_hpt.config import library, loading
from tui_hpt.files import home


def training_speed(preset, seconds):
    """Member-steps a second of a preset's members, without evaluation."""
    from tui_hpt.data import sources
    from tui_hpt.engine.messages import Seat, Start
    from tui_hpt.engine.worker.worker import Worker
    from tui_hpt.work import Work

    start = Start(preset.stored(), str(home()), Seat(device=preset.device))
    worker = Worker(start, preset, lambda: sources.load(preset), math.inf)
    drawn = preset.space.sample(Random(0), preset.method.population)
    work = [Work(member, params, member, 0, None, 0, 0) for member, params in enumerate(drawn)]
    batches = itertools.count()

    def train(steps):
        began, batch = time.perf_counter(), next(batches)
        for one in work:
            one.step, one.until = one.until, one.until + steps
        worker.population.begin(batch, work, {}, set())
        worker.population.train(math.inf)
        worker.population.evaluate(valid=False)  # Waits for the device.
        for one in work:
            one.start_from = one.member, batch
        return steps * len(work) / (time.perf_counter() - began)

    with contextlib.closing(worker):
        train(5)
        return train(max(3, round(seconds * train(5) / len(work))))


def flops(assignment):
    import torch

    from tui_hpt.engine.training.kernels import fast_products

    speed = training_speed(loading.load(library.find("mnist-pbt").path, [assignment, "device=cpu"]), 3)
    layers = [before * after for before, after in pairwise([784, 128, 128, 128, 10])]
    # Three products a layer, but no error is sent back through the first.
    found = {"ours": speed * 128 * 2 * (3 * sum(layers) - layers[0])}
    square = torch.randn(4096, 4096)
    for name, size in (("torch's default", 0), ("the library that we use", 4096**3)):
        with fast_products(square.device, size):
            square @ square
            start = time.perf_counter()
            square @ square
            found[name] = 2 * 4096**3 / (time.perf_counter() - start)
    return found


def importance(file):
    from tui_hpt.analysis.histories import Said, reading
    from tui_hpt.analysis.importance import Importance

    import sklearn.ensemble  # noqa: F401  # isort: skip

    study = reading.read(Path(file), Said("loss"), False, {})
    start = time.perf_counter()
    Importance(study)
    return {"seconds": time.perf_counter() - start}


def write_run(members, evaluations):
    """A finished PBT run with made-up scores, in which a sixth of the members are replaced at each evaluation."""
    from tui_hpt.journal import events as ev
    from tui_hpt.journal import log, runs

    rng, everyone = Random(0), list(range(members))
    run = runs.create(loading.load(library.find("mnist-pbt").path, [f"method.population={members}"]), "made-up")
    writer = log.Writer(run.journal, run.journal.stat().st_size)
    writer.append([ev.Started("host", "cpu", 1, "accuracy", True, 50_000)])
    writer.append(ev.Add(member, {"lr": rng.random()}, member, 0) for member in everyone)
    window = {"t": 2.0, "df": 9.0, "p": 0.01, "member_scores": [0.9712] * 10, "donor_scores": [0.9734] * 10}
    for step in range(100, 100 * evaluations + 1, 100):
        loss, accuracy = ([rng.random() for _ in everyone] for _ in range(2))
        valid = {"loss": loss, "accuracy": accuracy, "error": accuracy}
        writer.append([ev.Scores(everyone, [step] * members, {"loss": loss}, valid, step, step * members)])
        writer.append([ev.Best(step, 0, {"accuracy": accuracy[0]})])
        writer.append(
            ev.Replace(
                step, one, rng.choice(everyone), "welch", {"lr": rng.random()}, {"lr": 0.1}, 0.97, 0.98, **window
            )
            for one in rng.sample(everyone, members // 6)
        )
    writer.append([ev.Ended("finished", "budget", step, step * members)])
    writer.close()
    return run
