"""The products of a stacked MLP's first layer, which skip most of their work where most inputs have one value."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tui_hpt.engine.training.batches import InMemory
from tui_hpt.engine.training.kernels import multiply

_FEWEST_INPUTS = 128
_STRIP = 64
"""Units that are worked out together. Their weights for an image of MNIST fit a core's cache."""
_STRIPS_A_THREAD = 4


class DenseLayer:
    """Weights are (member, unit, input), inputs (data order, input, batch), and sums (member, unit, batch)."""

    def __init__(self, members: int, inputs: int, units: int, device: torch.device) -> None:
        self._members, self._inputs, self._units, self._device = members, inputs, units, device

    def weights(self, part: Tensor) -> Tensor:
        """The weights that the products take, as a view of a stack's (member, element)."""
        return part.view(self._members, self._units, self._inputs)

    def as_stored(self, part: Tensor) -> Tensor:
        """A view of the same in which each member's elements are in the order of `nn.Linear`."""
        return part

    def empty_sums(self, batch: int) -> Tensor:
        return torch.empty(self._members, self._units, batch, device=self._device)

    def forward(self, weights: Tensor, bias: Tensor, x: Tensor, out: Tensor) -> None:
        multiply(weights, x, out).add_(bias)

    def backward(self, error: Tensor, x: Tensor, out: Tensor, keep: int) -> None:
        """out = keep × out + the weights' gradient."""
        multiply(error, x.mT, out, keep)


class SparseLayer(DenseLayer):
    """A row is the `background` plus a few entries, and so each product is a sum of a few rows of its other factor.

    The background goes along as one more row of the minibatch. Weights are (member, strip × input, unit of the strip).
    """

    def __init__(self, members: int, units: int, background: Tensor) -> None:
        super().__init__(members, len(background), units, background.device)
        self._background, self._width = background, _strip_width(units)
        self._strips = units // self._width
        self._at_once = min(members, max(1, _STRIPS_A_THREAD * torch.get_num_threads() // self._strips))
        """Members in one product. With more, its indices and its result would crowd the weights out of the cache."""

    def weights(self, part: Tensor) -> Tensor:
        return part.view(self._members, -1, self._width)

    def as_stored(self, part: Tensor) -> Tensor:
        return part.view(self._members, self._strips, self._inputs, self._width).mT

    def empty_sums(self, batch: int) -> Tensor:
        return torch.empty(self._members, batch, self._units).mT

    def forward(self, weights: Tensor, bias: Tensor, x: Tensor, out: Tensor) -> None:
        for rows, members in self._by_data_order(x):
            entries = _SparseMatrix(self._entries(rows), self._strips * self._at_once)
            for some in members:
                products = entries.times(weights[some].view(-1, self._inputs, self._width))
                products = products.unflatten(0, (-1, self._strips))
                shift = products[:, :, -1:] + self._in_strips(bias[some])
                torch.add(products[:, :, :-1], shift, out=self._in_strips(out[some]))

    def backward(self, error: Tensor, x: Tensor, out: Tensor, keep: int) -> None:
        errors = error.new_empty(self._members, self._strips, x.shape[2] + 1, self._width)
        errors[:, :, :-1] = self._in_strips(error)
        torch.sum(errors[:, :, :-1], 2, out=errors[:, :, -1])
        for rows, members in self._by_data_order(x):
            entries = _SparseMatrix(self._entries(rows).T.contiguous(), self._strips * self._at_once)
            for some in members:
                gradient = entries.times(errors[some].flatten(0, 1)).view_as(out[some])
                if keep:
                    out[some].add_(gradient)
                else:
                    out[some].copy_(gradient)

    def _by_data_order(self, x: Tensor) -> Iterator[tuple[Tensor, list[slice]]]:
        """Each (batch, input) minibatch, with the members that train on it, a few at a time."""
        if len(x) == 1:
            return iter([(x[0].T, [slice(at, at + self._at_once) for at in range(0, self._members, self._at_once)])])
        return ((rows.T, [slice(member, member + 1)]) for member, rows in enumerate(x))

    def _entries(self, rows: Tensor) -> Tensor:
        """(batch + 1, input): what each row adds to the background, and then the background."""
        entries = rows.new_empty(len(rows) + 1, self._inputs)
        torch.sub(rows, self._background, out=entries[:-1])
        entries[-1] = self._background
        return entries

    def _in_strips(self, sums: Tensor) -> Tensor:
        """(member, unit, batch) as (member, strip, batch, unit of the strip)."""
        return sums.unflatten(1, (self._strips, self._width)).mT


def choose(members: int, units: int, shape: tuple[int, int, int], feed: InMemory) -> DenseLayer:
    """`shape` is that of a step's inputs. The rule reads no clock, so that results repeat."""
    orders, inputs, batch = shape
    if feed.device.type == "cpu" and inputs >= _FEWEST_INPUTS and _strip_width(units) >= _STRIP // 2:
        background, share = feed.background
        if skipping_pays(members * units / orders / torch.get_num_threads(), batch, share):
            return SparseLayer(members, units, background)
    return DenseLayer(members, inputs, units, feed.device)


def skipping_pays(units: float, batch: int, share: float) -> bool:
    """`units` are one thread's, among the members that share a minibatch, and `share` of the inputs are entries.

    Costs are for one input of one row, in multiply-adds of a dense product, as measured with AVX2.
    """
    dense = 2 * units
    products = 3 * dense * share
    passes_over_weights = 50 * units / batch
    finding_entries = 70 + 750 * share
    return products + passes_over_weights + finding_entries < 0.9 * dense


def _strip_width(units: int) -> int:
    """The divisor nearest to `_STRIP`."""
    divisors = [width for width in range(1, min(units, 4 * _STRIP) + 1) if units % width == 0]
    return min(divisors, key=lambda width: max(width / _STRIP, _STRIP / width))


class _SparseMatrix:
    """A (row, term) matrix of mostly zeros, as `embedding_bag` takes it, for products with up to so many `strips`."""

    def __init__(self, dense: Tensor, strips: int) -> None:
        (self._rows, terms), values = dense.shape, dense.numpy().ravel()
        places = np.flatnonzero(values != 0)
        starts = np.searchsorted(places, np.arange(self._rows) * terms).astype(np.int32)
        strip = torch.arange(strips, dtype=torch.int32)[:, None]
        self._terms = torch.from_numpy(places.astype(np.int32) % terms) + strip * terms
        self._starts = torch.from_numpy(starts) + strip * len(places)
        self._values = torch.from_numpy(values.take(places)).repeat(strips, 1)

    def times(self, right: Tensor) -> Tensor:
        """(strip, row, unit), from (strip, term, unit)."""
        terms, starts, values = (part[: len(right)].view(-1) for part in (self._terms, self._starts, self._values))
        products = functional.embedding_bag(terms, right.flatten(0, 1), starts, mode="sum", per_sample_weights=values)
        return products.view(len(right), self._rows, -1)
