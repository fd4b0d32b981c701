"""Tasks that take a second or two, and on which the test score depends on the hyperparameters' schedule."""

from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parent.parent / "examples"
SGD = {"optimizer": "sgd", "lr": "loguniform(1e-4, 1)", "momentum": "uniform(0.1, 0.95)"}
ADAM = {"optimizer": "adamw", "lr": "loguniform(1e-5, 0.1)", "weight_decay": "loguniform(1e-4, 3)"}
DROPOUT = {"dropout": "uniform(0, 0.5)"}


def tasks(folder):
    """Presets without a `[method]`, by name. `write_data` fills the folder. A lower score is better in each."""

    def task(data, params, steps, every, metric="error"):
        return {
            "data": {"source": str(folder / f"{data}.npz")},
            "params": {"batch_size": 32} | params,
            "train": {"steps": steps, "eval_every": every, "metric": metric},
        }

    digits = {"data": {"source": "digits", "test": 0.4}}
    cnn = {"code": {"model": f"{EXAMPLES}/cnn/net.py:build", "mutable": ["dropout"]}}
    return {
        "digits": task("digits", SGD | DROPOUT | {"hidden": [64]}, 4000, 40) | digits,
        "MNIST": task("mnist-14", SGD | DROPOUT | {"hidden": [48]}, 2400, 60),
        "noisy labels": task("noisy", ADAM | DROPOUT | {"hidden": [48]}, 2000, 50),
        "checkerboard": task("checkerboard", SGD | {"hidden": [32, 32]}, 6000, 60),
        "Friedman": task("friedman", ADAM | {"hidden": [32, 32]}, 4000, 40, "rmse"),
        "CNN": task("mnist-8", ADAM | DROPOUT | {"channels": 8}, 400, 20) | cnn,
        "transformer": {
            "code": {"trainer": f"{EXAMPLES}/transformer/loop.py:Trainer", "mutable": ["lr", "weight_decay"]},
            "data": {"length": 16},
            "params": {"width": 8, "lr": "loguniform(1e-4, 0.3)", "weight_decay": "loguniform(1e-4, 0.5)"},
            "train": {"steps": 120, "eval_every": 6, "metric": "loss"},
        },
    }


def write_data(folder, mnist):
    from tui_hpt.data import idx

    def save(name, train, valid, test):
        splits = {"train": train, "valid": valid, "test": test}
        arrays = {f"{part}_{split}": pair[at] for split, pair in splits.items() for at, part in enumerate("xy")}
        np.savez(folder / name, **arrays)

    def shrunk(images, factor):
        side = images.shape[1] // factor
        return images.reshape(-1, side, factor, side, factor).mean((2, 4), dtype=np.float32)

    def checkerboard(rows):
        x = rng.uniform(0, 5, (rows, 2))
        return x, np.floor(x).sum(1).astype(int) % 2

    def friedman(rows):
        """Friedman's first regression problem (1991), with noise of deviation 0.3."""
        x = rng.uniform(size=(rows, 10))
        y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
        return x, y + rng.normal(0, 0.3, rows)

    rng = np.random.default_rng(0)
    images, labels, test_images, test_labels = idx.read("mnist", mnist, print)
    x, test = shrunk(images[:22_000], 2), (shrunk(test_images, 2), test_labels)
    valid = x[20_000:], labels[20_000:22_000]
    save("mnist-14", (x[:20_000], labels[:20_000]), valid, test)
    noisy = np.where(rng.random(2000) < 0.3, rng.integers(10, size=2000), labels[:2000])
    save("noisy", (x[:2000], noisy), valid, test)
    x, test_x = (shrunk(part[:, 2:26, 2:26], 3).reshape(-1, 64) / 255 for part in (images[:21_000], test_images))
    save("mnist-8", (x[:20_000], labels[:20_000]), (x[20_000:], labels[20_000:21_000]), (test_x, test_labels))
    save("checkerboard", *map(checkerboard, (10_000, 2000, 10_000)))
    save("friedman", *map(friedman, (1000, 1000, 10_000)))
