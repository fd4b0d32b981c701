import numpy as np
import pytest
from support import finish, small, summary

from tui_hpt.analysis import range_test
from tui_hpt.config.loading import build
from tui_hpt.derivation.range_test import onward
from tui_hpt.views import lr_find


def swept(source, **params):
    net = {"hidden": [64, 64], "batch_size": 32} | params
    return finish(build({"data": {"source": source}, "params": net, "method": {"name": "lr-find"}}, "test"))


@pytest.mark.parametrize("source", ["digits", "wine"])
def test_adam_trains_about_as_well_at_the_suggestion_as_at_the_best_rate_of_a_grid(source):
    """Wine is fitted exactly, so that its curve never turns up."""
    run = swept(source)
    rates = [summary(run)["result"]["suggested"], 3e-4, 1e-3, 3e-3, 1e-2, 3e-2]
    grid = f"data.source={source}", f"params.lr=choices({rates})", "train.steps=500", "train.eval_every=50"
    net = "params.optimizer=adam", "params.hidden=[64, 64]", "params.dropout=0", "method.seeds=3"
    history = finish(small("compare", *grid, *net)).read().view.history
    losses = np.reshape([history["valid_loss"][history.rows([member])].min() for member in range(18)], (6, 3)).mean(1)
    assert losses[0] < 1.4 * losses[1:].min()
    assert len(lr_find.verdict(run.read().view)) == 1


@pytest.mark.parametrize(
    ("params", "times", "words"),
    [({"optimizer": "sgd"}, 2, "half the"), ({"optimizer": "sgd", "momentum": 0.9}, 10, "a tenth of the")],
)
def test_the_rule_goes_by_the_optimizer(params, times, words):
    view = swept("breast-cancer", **params).read().view
    result = lr_find.result(view)
    assert result["suggested"] == result["lr_min_loss"] / times
    assert words in lr_find.verdict(view)[0]


def test_the_noise_of_the_first_averages_is_not_the_steepest_fall():
    rates = np.geomspace(1e-5, 10, 300)
    losses = 2 - 0.5 / (1 + 1e-2 / rates) + np.maximum(0, np.log(rates)) * 3
    losses[:10] += 0.3
    assert range_test.read(rates, losses[None], 0.98).marks["steepest"] > 1e-3


@pytest.mark.parametrize("method", ["train", "pbt"])
def test_a_preset_made_from_the_sweep_keeps_its_loss(method):
    sweep = "data.source=diabetes", "train.loss=mae", "train.steps=200", "method.lr_end=100"
    assert onward(finish(small("lr-find", *sweep)).read().view, method).train.loss == "mae"
