"""Shapes that nothing was tuned to, against the plain loop: training steps only."""

import time

from benchmarks.harness import CORES, options, side, spread

BASE = {"members": 16, "width": 128, "batch": 128, "optimizer": "sgd"}
CHANGES = [
    *({"members": members} for members in (1, 2, 4, 16, 64, 256, 1024)),
    *({"width": width, "members": members} for width in (8, 32, 512, 2048) for members in (1, 8)),
    *({"batch": batch, "members": members} for batch in (16, 1024) for members in (1, 16)),
    *(
        {"optimizer": optimizer} | shape
        for optimizer in ("momentum", "adagrad", "rmsprop", "adadelta", "adam", "adamw")
        for shape in ({}, {"width": 1024, "members": 2, "batch": 32}, {"width": 2048, "members": 1, "batch": 16})
    ),
]
SECONDS = 0.4


def _settings(optimizer):
    return {"optimizer": "sgd", "momentum": 0.9} if optimizer == "momentum" else {"optimizer": optimizer}


def ours(device):
    from benchmarks.inside import training_speed
    from tui_hpt.config.loading import build

    speeds = []
    for shape in (BASE | change for change in CHANGES):
        params = {"hidden": [shape["width"]] * 2, "batch_size": shape["batch"], "lr": "loguniform(1e-4, 1e-2)"}
        table = {"data": {"source": "digits"}, "params": params | _settings(shape["optimizer"]), "device": device}
        preset = build(table | {"method": {"name": "random", "population": shape["members"]}}, "sweep")
        speeds.append(training_speed(preset, SECONDS))
    return speeds


def plain_loop(device, processes):
    """One process with every thread or, with `processes`, one for each core."""
    import torch

    from benchmarks.others import plain

    torch.set_flush_denormal(True)
    data = [tuple(part.to(device) for part in split) for split in plain.splits_of("digits-pbt")]

    def speed(shape):
        rows = len(data[0][0]) // shape["batch"] * shape["batch"]  # Whole minibatches only, as ours are.
        whole = [tuple(part[:rows] for part in data[0]), data[1]]
        net = plain.mlp([64, shape["width"], shape["width"], 10])
        member = plain.Member(whole, net, shape["batch"], lr=1e-3, **_settings(shape["optimizer"]))
        member.train(3)
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < SECONDS:
            member.train(5)
            steps += 5
        net[0].weight.sum().item()  # Waits for the device.
        return steps / (time.perf_counter() - start)

    shapes = [BASE | change for change in CHANGES]
    if not processes:
        return list(map(speed, shapes))
    return [sum(plain.on_every_core(speed, [shape] * min(CORES, shape["members"]))[0]) for shape in shapes]


def shapes():
    """64-W-W-10 nets. The plain side is the better of one process with every thread, and a process a core."""
    device = options.device
    peers = [side("sweep:plain_loop", device=device, processes=each) for each in {False, device == "cpu"}]
    rounds = [(side("sweep:ours", device=device)(), *(peer() for peer in peers)) for _ in range(options.repeats)]
    for index, change in enumerate(CHANGES):
        speeds = [(mine[index], max(other[index] for other in others)) for mine, *others in rounds]
        name = ", ".join(f"{key} {value}" for key, value in (BASE | change).items())
        print(f"  {name:<56}{speeds[-1][0]:>10,.0f} member-steps/s; ratio {spread(a / b for a, b in speeds)}")


BENCHES = [shapes]
