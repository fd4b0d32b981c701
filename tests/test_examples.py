from pathlib import Path

import pytest
from support import (
    ROOT,
    exported,
    finish,
    history,
    summary,
)

from tui_hpt.config import loading


def example(name, *assignments):
    return loading.load(ROOT / "examples" / name / "preset.toml", assignments)


def test_the_toy_problem():
    def last_scores(*assignments):
        return [float(row["valid_q"]) for row in history(finish(example("toy", *assignments)))[-2:]]

    assert min(last_scores()) > 1.19
    assert last_scores("method.name=random") == pytest.approx([0.39, 0.39])


def test_the_winners_schedule_replays_to_the_winners_score():
    run = finish(example("toy", "train.steps=40"))
    Path("best.toml").write_text(exported(run, "preset"))
    replay = loading.load(Path("best.toml"), ["seed=5"])
    assert len(replay.method.changes) > 1
    assert summary(finish(replay))["best"]["valid"] == summary(run)["best"]["valid"]


@pytest.mark.parametrize(
    ("name", "metric", "low", "high"),
    [("houses", "r2", 0.95, 1), ("cnn", "accuracy", 0.95, 1), ("transformer", "exact", 0.95, 1)],
)
@pytest.mark.slow
def test_the_examples(name, metric, low, high):
    assert low <= summary(finish(example(name)))["best"]["test"][metric] <= high
