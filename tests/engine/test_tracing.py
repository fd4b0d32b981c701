"""Which modules pass for a plain MLP. One that wrongly did would train as another net, in silence."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from tui_hpt.engine.modules.tracing import recognise


class Net(nn.Module):
    def __init__(self, forward, **more):
        super().__init__()
        self.a, self.b, self.c = nn.Linear(4, 5), nn.Linear(5, 5), nn.Linear(5, 2)
        self.how = forward
        for name, part in more.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.how(self, x)


class StraightThrough(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.relu())
    backward = staticmethod(lambda context, error: error)


class Reversal(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x)
    backward = staticmethod(lambda context, error: -error)


def between(first, second=None, **more):
    return Net(lambda net, x: net.c((second or first)(net.b(first(net.a(x))))), **more)


def frozen(net):
    net.b.bias.requires_grad_(False)
    return net


def with_dropout(rate, other=None):
    steps = [nn.Sequential(nn.GELU(), nn.Dropout(one)) for one in (rate, rate if other is None else other)]
    return between(*steps, steps=nn.ModuleList(steps))


PLAIN = {
    "functions": (between(functional.relu, torch.relu), [4, 5, 5, 2], "relu", 0),
    "in place": (between(nn.ReLU(inplace=True), torch.Tensor.relu_), [4, 5, 5, 2], "relu", 0),
    "tanh": (between(nn.Tanh(), functional.tanh), [4, 5, 5, 2], "tanh", 0),
    "dropout": (with_dropout(0.25), [4, 5, 5, 2], "gelu", 0.25),
    "one layer": (nn.Sequential(nn.Flatten(), nn.Linear(4, 2)), [4, 2], "relu", 0),
}
OTHER = {
    "mixed activations": between(torch.relu, torch.tanh),
    "no activation": between(lambda x: x),
    "another activation": between(torch.sigmoid),
    "approximate gelu": between(nn.GELU("tanh")),
    "scaled": between(lambda x: 2 * x.relu()),
    "scaled in place": between(lambda x: x.relu().mul_(2)),
    "detached": between(lambda x: x.relu().detach()),
    "own gradient": between(StraightThrough.apply),
    "own gradient, no arithmetic": between(lambda x: Reversal.apply(x.relu())),
    "two dropout rates": with_dropout(0.1, 0.2),
    "dropout in one layer": with_dropout(0.1, 0),
    "dropout when scored too": between(lambda x: functional.dropout(x.relu(), 0.1)),
    "everything dropped": with_dropout(1),
    "a skip": Net(lambda net, x: net.c((hidden := net.a(x).relu()) + net.b(hidden).relu())),
    "a layer used twice": Net(lambda net, x: net.c(net.b(net.b(net.a(x).relu()).relu()).relu())),
    "a layer left out": Net(lambda net, x: net.c(net.a(x).relu())),
    "a last activation": nn.Sequential(nn.Linear(4, 2), nn.ReLU()),
    "a softmax": nn.Sequential(nn.Linear(4, 2), nn.LogSoftmax(1)),
    "an earlier result": Net(lambda net, x: [out := net.c(net.b(net.a(x).relu()).relu()), out.relu()][0]),
    "no bias": nn.Sequential(nn.Linear(4, 2, bias=False)),
    "a frozen bias": frozen(between(torch.relu)),
    "computed weights": nn.utils.parametrizations.weight_norm(nn.Linear(4, 2)),
    "more outputs": nn.Linear(4, 3),
    "a layer over part of a row": nn.Sequential(nn.Unflatten(1, (2, 2)), nn.Linear(2, 1), nn.Flatten()),
    "another net when scored": Net(
        lambda net, x: net.c(net.b(net.a(x).relu()).relu()) if net.training else net.c(net.a(x).relu())
    ),
}


@pytest.mark.parametrize("case", PLAIN)
def test_a_plain_mlp_is_known_however_it_is_written(case):
    module, *layout = PLAIN[case]
    assert list(recognise(module, torch.ones(3, 4), 2).layout) == layout


@pytest.mark.parametrize("case", OTHER)
def test_anything_else_is_left_to_autograd(case):
    OTHER[case](torch.ones(3, 4))  # It is a sound module.
    assert recognise(OTHER[case], torch.ones(3, 4), 2) is None
