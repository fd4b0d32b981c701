import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tui_hpt.console.plot import draw
from tui_hpt.views.axes import Axis, Lens, frame
from tui_hpt.views.parts import Chart, Series

values = st.floats(-100, 100).map(lambda value: round(value, 3)) | st.sampled_from([np.nan, np.inf, 1e6, -1e6])


def real(axis, places):
    return axis.low + np.asarray(places) * (axis.high - axis.low)


def line(y, **options):
    return Series(np.arange(len(y), dtype=float), np.array(y, float), 0, **options)


@given(st.lists(values, min_size=1, max_size=40), st.booleans(), st.booleans(), st.integers(0, 2))
def test_all_that_is_drawn_lies_on_the_data_and_all_data_in_the_frame_is_drawn(y, log, settle, zoom):
    frame_setter = Series(np.linspace(0, len(y), 9), np.linspace(1, 20, 9), 1)
    framed = frame(Chart("", [line(y, faint=True), frame_setter], log_y=log, settle=settle), Lens(zoom=zoom), 100)
    with np.errstate(all="ignore"):
        truth = np.log10(y) if log else np.array(y)
    truth[~np.isfinite(truth)] = np.nan
    drawn = set()
    for piece in (piece for piece in framed.series if piece.faint):
        assert len(piece.x) > 1
        assert piece.y.min() >= 0 and piece.y.max() <= 1
        xs, ys = real(framed.x, piece.x).round(11), real(framed.y, piece.y)
        drawn.update(xs)
        for x, value in (*zip(xs, ys, strict=True), *zip((xs[1:] + xs[:-1]) / 2, (ys[1:] + ys[:-1]) / 2, strict=True)):
            left, right = truth[int(np.floor(x))], truth[int(np.ceil(x))]
            assert value == pytest.approx(left + (right - left) * (x % 1), abs=1e-3)
    assert drawn >= {x for x, value in enumerate(truth) if x >= framed.x.low and framed.y.low <= value <= framed.y.high}


def test_a_point_below_the_frame_is_not_drawn_on_its_edge():
    framed = frame(Chart("", [line([0.145, 0.988, *np.linspace(0.986, 0.99, 19)])], settle=True), Lens(), 100)
    (piece,) = framed.series
    assert real(framed.x, piece.x[0]) > 0.99


def test_thinning_keeps_real_points_the_extremes_and_the_gaps():
    y = np.random.default_rng(0).choice([0.2, 0.8], 20_000)
    y[5000], y[9000], y[12_000:14_000] = 1, 0, np.nan
    framed = frame(Chart("", [line(y)]), Lens(), 100)
    assert len(framed.series) == 2
    xs, ys = (np.concatenate([getattr(piece, name) for piece in framed.series]) for name in "xy")
    assert len(xs) <= 210
    np.testing.assert_allclose(real(framed.y, ys), y[real(framed.x, xs).round().astype(int)])
    assert (ys.min(), ys.max()) == (0, 1)


@pytest.mark.parametrize("smoothing", [0, 2])
def test_the_console_leaves_a_gap_empty_and_draws_a_lone_value(smoothing):
    y = np.full(4001, np.nan)
    y[:1500], y[4000] = np.linspace(0, 1, 1500), 0.5
    lines = draw(Chart("", [line(y)]), Lens(smoothing=smoothing), 44, 10, braille=False).lines
    rows = ["".join(part.text for part in parts) for parts in lines[:-1]]
    assert not any("*" in row[21:-1] for row in rows)
    assert any(row.endswith("*") for row in rows)


def number(label):
    scale = {"k": 1000, "%": 0.01}.get(label[-1])
    return number(label[:-1]) * scale if scale else float(label)


@given(st.floats(-12, 12), st.floats(-7, 1), st.booleans(), st.booleans(), st.integers(2, 12))
def test_tick_labels_differ_and_say_the_value_at_their_place(size, reach, log, percent, most):
    low, high = 10**size, 10**size * (1 + 10**reach)
    axis = Axis(np.log10(low), np.log10(high), log=True) if log else Axis(low, high, percent=percent)
    places, labels = zip(*axis.ticks(most), strict=True)
    assert 2 <= len(set(labels)) == len(labels) <= most + 1
    read = np.array([number(label) for label in labels])
    np.testing.assert_allclose(axis.place(np.log10(read) if log else read), places, atol=1e-4)


def test_an_accuracy_that_is_in_percent_already_is_not_multiplied_again():
    framed = frame(Chart("", [line([80, 90, 100])], percent=True), Lens(), 100)
    assert [label for _, label in framed.y.ticks(2)] == ["80", "90", "100"]


def test_a_curve_that_ends_early_stays_in_the_frame():
    early = Series(np.array([0.0]), np.array([0.9]), 0)
    chart = Chart("", [Series(np.arange(50.0), np.linspace(0.3, 0.4, 50), "plain"), early], settle=True)
    assert frame(chart, Lens(), 100).y.high == 0.9
