import math
from itertools import pairwise

import numpy as np
import pandas
import pytest
import torch
from scipy.stats import ks_2samp
from sklearn import metrics
from support import small
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tui_hpt.config.hyperparameters import OPTIMIZERS
from tui_hpt.data import sources
from tui_hpt.engine.mlp import first_layer
from tui_hpt.engine.mlp.blueprint import MlpBlueprint, first_state
from tui_hpt.engine.trainee import Trainee
from tui_hpt.engine.training import kernels, optimizers, schedules
from tui_hpt.engine.training.task import Task

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU}
SETTINGS = {
    "sgd": [{"lr": 0.1}, {"lr": 0.01}],
    "sgd decay": [{"lr": 0.1, "weight_decay": 0.1}, {"lr": 0.01}],
    "sgd momentum": [{"lr": 0.05, "momentum": 0.9}, {"lr": 0.01, "momentum": 0.5, "weight_decay": 0.1}],
    "sgd nesterov": [{"lr": 0.05, "momentum": 0.9, "nesterov": True}, {"momentum": 0.5, "nesterov": True}],
    "adagrad": [{}, {"lr": 0.05, "eps": 1e-3, "weight_decay": 0.1}],
    "adagrad fused": [{"eps": 1e-3}, {"lr": 0.05, "eps": 1e-3, "weight_decay": 0.1}],
    "adam fused": [{"lr": 0.003}, {"lr": 0.02, "weight_decay": 0.1}],
    "adamw fused": [{"lr": lr, "beta1": 0.5, "beta2": 0.9, "eps": 1e-3, "weight_decay": 9 * lr} for lr in (0.01, 0.03)],
    "rmsprop": [{}, {"lr": 1e-3, "alpha": 0.8, "eps": 1e-3, "weight_decay": 0.1}],
    "adadelta": [{}, {"lr": 0.5, "rho": 0.99, "eps": 1e-3, "weight_decay": 0.1}],
    "adam": [{}, {"lr": 0.02, "beta1": 0.5, "beta2": 0.9, "eps": 1e-3, "weight_decay": 0.1}],
    "adamw": [{}, {"lr": 0.02, "beta1": 0.5, "beta2": 0.9, "eps": 1e-3, "weight_decay": 0.5}],
}


def stack(each, source="wine", device="cpu", data_seeds=None, options=()):
    preset = small("pbt", f"data.source={source}", *options)
    task = Task(preset, sources.load(preset), torch.device(device), lambda params: 100)
    shape = {"hidden": [7, 5], "batch_size": 16}
    members = [Trainee(at, shape | params, at, data_seeds[at] if data_seeds else 0) for at, params in enumerate(each)]
    blueprint = MlpBlueprint(task)
    return blueprint.build(members, [None] * len(members)), blueprint, task


def as_module(block, blueprint, index):
    saved = blueprint.weights(block.members[index], block.state(index))
    layers = [[nn.Linear(*pair), ACTIVATIONS[saved["activation"]]()] for pair in pairwise(saved["widths"])]
    module = nn.Sequential(*[layer for pair in layers for layer in pair][:-1])
    module.load_state_dict(saved["state_dict"])
    return module


def minibatch(task, member, step):
    rows = task.feed.order(member.params, [member.data_seed]).rows(step)
    return task.feed.take("train", rows)[:2]


def torch_loss(task, outputs, y):
    return nn.functional.cross_entropy(outputs, y[:, 0]) if task.splits.classes else nn.functional.mse_loss(outputs, y)


@pytest.mark.parametrize("data_seeds", [None, [1, 2]], ids=["one order", "own orders"])
@pytest.mark.parametrize("source", ["wine", "diabetes"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_backward_pass_agrees_with_autograd(activation, source, data_seeds):
    each = [{"activation": activation, "dropout": rate} for rate in (0.0, 0.4)]
    block, blueprint, task = stack(each, source, data_seeds=data_seeds)
    with torch.inference_mode():
        block.feed(3, 1)
        masks = block._masks()
        weights, biases = ([torch.empty_like(one) for one in group] for group in (block.weights, block.biases))
        block.backpropagate(weights, biases)
    for index, member in enumerate(block.members):
        module = as_module(block, blueprint, index)
        x, y = minibatch(task, member, 3)
        for at, layer in enumerate(module):
            x = layer(x) * masks[at // 2][index].T.clone() if at % 2 else layer(x)
        torch_loss(task, x, y).backward()
        for at, layer in enumerate(module[::2]):
            torch.testing.assert_close(weights[at][index], layer.weight.grad)
            torch.testing.assert_close(biases[at][index, :, 0], layer.bias.grad)


def test_dropout_drops_its_share_and_keeps_the_mean():
    block, _, _ = stack([{"hidden": [2000], "dropout": rate} for rate in (0.0, 0.3)])
    with torch.inference_mode():
        block.feed(0, 1)
        [mask] = block._masks()
    assert (mask[0] == 1).all()
    assert (mask[1] == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert mask[1].mean() == pytest.approx(1, abs=0.02)


def torch_optimizer(name, module, settings):
    settings = dict(settings)
    if "beta1" in settings:
        settings["betas"] = settings.pop("beta1"), settings.pop("beta2")
    [kind] = [kind for key, kind in vars(torch.optim).items() if key.lower() == name and isinstance(kind, type)]
    return kind(module.parameters(), **settings)


@pytest.mark.parametrize("alone", [False, True], ids=["stacked", "alone"])
@pytest.mark.parametrize("case", SETTINGS)
def test_each_member_follows_torch_optim_with_its_own_settings(case, alone):
    name, each = case.split()[0], SETTINGS[case][alone:]
    block, blueprint, task = stack([{"optimizer": name, "activation": "tanh"} | settings for settings in each])
    modules = [as_module(block, blueprint, index) for index in range(len(each))]
    assert block.train(20, math.inf) == 20
    assert alone or block.stack._fuses == case.endswith("fused")
    for index, (module, total) in enumerate(zip(modules, block.take_losses(), strict=True)):
        optimizer, losses = torch_optimizer(name, module, each[index]), []
        for step in range(20):
            x, y = minibatch(task, block.members[index], step)
            optimizer.zero_grad()
            (loss := torch_loss(task, module(x), y)).backward()
            optimizer.step()
            losses.append(loss.item())
        ours = as_module(block, blueprint, index).state_dict()
        torch.testing.assert_close(ours, module.state_dict(), atol=2e-5, rtol=1e-4)
        assert total == pytest.approx(sum(losses), rel=1e-4)


@pytest.mark.parametrize("data_seeds", [None, [1, 2, 3]], ids=["one order", "own orders"])
@pytest.mark.parametrize("settings", [{"optimizer": "sgd", "weight_decay": 0.1}, {"optimizer": "sgd", "momentum": 0.9}])
def test_members_that_skip_the_background_follow_torch_optim(settings, data_seeds, monkeypatch):
    rng = np.random.default_rng(0)
    x = (rng.random((300, 150)) < 0.1) * rng.random((300, 150)) + rng.normal(size=150)
    np.savez("sparse.npz", x=x, y=rng.integers(3, size=300))
    monkeypatch.setattr(first_layer, "skipping_pays", lambda *_: True)
    each = [settings | {"hidden": [192, 5], "activation": "tanh", "lr": lr} for lr in (0.02, 0.01, 0.005)]
    block, blueprint, task = stack(each, "sparse.npz", data_seeds=data_seeds)
    assert isinstance(block._first, first_layer.SparseLayer) and task.feed.background[1] == pytest.approx(0.1, abs=0.01)
    modules = [as_module(block, blueprint, index) for index in range(3)]
    block.train(10, math.inf)
    valid = next(task.feed.chunks("valid", 300))
    for index, (module, member, scores) in enumerate(zip(modules, block.members, block.evaluate("valid"), strict=True)):
        own = {name: value for name, value in each[index].items() if name in ("lr", "momentum", "weight_decay")}
        optimizer = torch.optim.SGD(module.parameters(), **own)
        for step in range(10):
            inputs, targets = minibatch(task, member, step)
            optimizer.zero_grad()
            torch_loss(task, module(inputs), targets).backward()
            optimizer.step()
        ours = as_module(block, blueprint, index).state_dict()
        torch.testing.assert_close(ours, module.state_dict(), atol=2e-5, rtol=1e-4)
        assert scores["loss"] == pytest.approx(torch_loss(task, module(valid.x), valid.y).item(), rel=1e-4)

    monkeypatch.setattr(first_layer, "skipping_pays", lambda *_: False)
    dense = blueprint.build(block.members, [block.state(index) for index in range(3)])
    for one in (block, dense):
        one.train(3, math.inf)
    torch.testing.assert_close(dense.state(2), block.state(2), atol=2e-5, rtol=1e-4)


def test_dense_data_skips_nothing():
    assert first_layer.skipping_pays(1024, 128, 0.19) and not first_layer.skipping_pays(10**6, 1024, 0.5)


def test_a_wide_table_is_stored_by_its_entries_and_spread_out_as_pandas_does():
    rng = np.random.default_rng(0)
    frame = pandas.DataFrame({f"c{at}": rng.choice([f"v{n:02}" for n in range(60)], 3000) for at in range(6)})
    frame.insert(2, "number", rng.normal(size=3000).round(3))
    frame.assign(y=rng.choice(["a", "b"], 3000)).to_csv("wide.csv", index=False)
    _, _, task = stack([{}], "wide.csv", options=["data.target=y", "data.normalize=none"])
    train = task.splits.train
    assert train.x.values.nbytes + train.x.columns.nbytes == 8 * 7 * len(train)
    expected = pandas.concat(
        [frame[name] if name == "number" else pandas.get_dummies(frame[name]) for name in frame], axis=1
    )
    spread = torch.cat([batch.x for batch in task.feed.chunks("train", 500)])
    assert np.array_equal(spread, expected.to_numpy(np.float32)[train.rows])


def test_every_optimizer_is_compared():
    assert {case.split()[0] for case in SETTINGS} == set(OPTIMIZERS)


class OnDeviceOnly(TorchDispatchMode):
    """The meta device lets CPU operands through, so look at each. Only an upload may take one."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.overloadpacket.__name__
        result = func(*args, **kwargs or {})
        operands = [] if name in ("to", "_to_copy") else tree_leaves((args, kwargs))
        if name != "lift_fresh":
            for tensor in (one for one in (*operands, *tree_leaves(result)) if isinstance(one, torch.Tensor)):
                assert tensor.is_meta, f"{name} has a tensor on {tensor.device}"
        assert name not in ("_local_scalar_dense", "item", "nonzero", "equal", "is_nonzero"), f"{name} reads back"
        self.seen.append(name)
        return result


@pytest.mark.parametrize("source", ["wine", "diabetes"])
@pytest.mark.parametrize("case", SETTINGS)
def test_training_stays_on_the_device_and_reads_nothing_back(case, source):
    each = [{"optimizer": case.split()[0], "dropout": 0.1, "schedule": "cosine"} | one for one in SETTINGS[case]]
    block, _, _ = stack(each, source, device="meta")
    with OnDeviceOnly() as mode:
        block.train(2, math.inf)
    assert "baddbmm_" in mode.seen


def test_the_device_check_catches_what_meta_alone_lets_through():
    on_meta, on_cpu = torch.ones(2, device="meta"), torch.tensor(2.0)
    with pytest.raises(AssertionError, match="on cpu"), OnDeviceOnly():
        on_meta * on_cpu


def test_scores_agree_with_scikit_learn_across_uneven_chunks():
    block, blueprint, task = stack([{"hidden": [5000]}] * 2, "breast-cancer")  # 114 rows in chunks of 64
    x, y, _ = next(task.feed.chunks("valid", 10**6))
    for index, scores in enumerate(block.evaluate("valid")):
        chances = as_module(block, blueprint, index)(x).detach().double().softmax(1)
        assert scores["loss"] == pytest.approx(metrics.log_loss(y[:, 0], chances), rel=1e-4)
        assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(y[:, 0], chances.argmax(1)))


def test_regression_scores_are_in_the_targets_own_units():
    block, blueprint, task = stack([{}], "diabetes")
    x, y, _ = next(task.feed.chunks("valid", 10**6))
    [mean], [std] = (task.splits.preprocessing[key] for key in ("target_mean", "target_std"))
    truth, guess = y * std + mean, as_module(block, blueprint, 0)(x).detach() * std + mean
    assert 25 <= truth.min() + 1e-3 < truth.max() - 1e-3 <= 346
    expected = {
        "loss": metrics.mean_squared_error(truth, guess),
        "rmse": metrics.root_mean_squared_error(truth, guess),
        "mae": metrics.mean_absolute_error(truth, guess),
        "r2": metrics.r2_score(truth, guess),
    }
    assert block.evaluate("valid")[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_diverged_member_has_no_scores_and_harms_no_other(optimizer):
    blocks = [stack([{"optimizer": optimizer, "lr": rate} for rate in (0.01, other)])[0] for other in (0.1, 1e30)]
    for block in blocks:
        block.train(10, math.inf)
    assert torch.equal(blocks[0].state(0)["stack"], blocks[1].state(0)["stack"])
    assert all(map(math.isnan, blocks[1].evaluate("valid")[1].values()))


def test_an_epoch_is_a_fresh_shuffle_of_every_row():
    _, _, task = stack([{}])
    order, steps = task.feed.order({"batch_size": 16}, [0]), task.epoch_steps({"batch_size": 16})
    first, second = (torch.cat([order.rows(epoch * steps + step) for step in range(steps)]) for epoch in (0, 1))
    assert set(first.tolist()) == set(second.tolist()) == set(range(task.rows))
    assert not torch.equal(first, second)


@pytest.mark.parametrize(
    ("params", "fill"),
    [
        ({"init": "he"}, lambda layer: nn.init.kaiming_normal_(layer.weight)),
        ({"init": "xavier"}, lambda layer: nn.init.xavier_uniform_(layer.weight)),
        ({"init": "torch"}, lambda layer: layer.weight),
        ({"init": "normal", "init_std": 0.08}, lambda layer: nn.init.normal_(layer.weight, std=0.08)),
    ],
)
def test_first_weights_are_distributed_as_torchs(params, fill):
    torch.manual_seed(0)
    ours = first_state([200, 50], params, 0)["stack"][: 200 * 50]
    assert ks_2samp(ours, fill(nn.Linear(200, 50)).detach().flatten()).pvalue > 0.01


@pytest.mark.parametrize(
    ("settings", "make"),
    [
        ({"schedule": "exponential", "gamma": 0.9}, lambda s, o: s.StepLR(o, 10, 0.9)),
        ({"schedule": "cosine", "lr_min": 0.01}, lambda s, o: s.CosineAnnealingLR(o, 50, 0.01)),
        ({"schedule": "warmup", "warmup": "1 epoch"}, lambda s, o: s.LinearLR(o, 0.1, total_iters=9)),
        (
            {"schedule": "warmup-cosine", "warmup": 10, "lr_min": 0.0},
            lambda s, o: s.SequentialLR(o, [s.LinearLR(o, 0.1, total_iters=9), s.CosineAnnealingLR(o, 40)], [10]),
        ),
    ],
)
def test_schedules_agree_with_torchs(settings, make):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.5)
    scheduler, truth = make(torch.optim.lr_scheduler, optimizer), []
    for _ in range(50):
        truth.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    np.testing.assert_allclose(schedules.rates({"lr": 0.5} | settings, np.arange(50), 10, 50), truth)


def test_the_effective_rate_of_plain_sgd_is_its_rate():
    block, _, _ = stack([{"optimizer": "sgd", "lr": rate} for rate in (0.1, 0.01)])
    np.testing.assert_allclose(block.rates(), [[0.1] * 3, [0.01] * 3], rtol=1e-3)


def test_the_fast_products_keep_float32_precision_and_leave_no_setting_behind():
    torch.manual_seed(0)
    left, right = torch.randn(2, 4, 200, 200)
    before = torch.backends.mkldnn.matmul.fp32_precision
    with kernels.fast_products(torch.device("cpu"), 10**9):
        product = left @ right
        assert torch.get_float32_matmul_precision() in ("highest", "medium"), "the user's code may ask"
    assert torch.get_float32_matmul_precision() == "highest"
    assert (product - left.double() @ right.double()).abs().max() < 2e-4  # bfloat16 would miss by 0.2
    assert torch.backends.mkldnn.matmul.fp32_precision == before


@pytest.mark.parametrize("name", ["adam", "adagrad"])
@pytest.mark.parametrize("later_kernel", [None, lambda *_, **__: None])
def test_a_private_kernel_that_a_later_torch_has_changed_is_not_used(name, later_kernel, monkeypatch):
    is_sound = optimizers.fused_is_sound.__wrapped__
    assert is_sound(name)
    monkeypatch.setattr(torch, f"_fused_{name}_", later_kernel)
    assert not is_sound(name)
