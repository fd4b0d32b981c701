import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from tui_hpt.console.plot import draw
from tui_hpt.views.axes import Lens
from tui_hpt.views.parts import Chart, Series


def make_series(points, tone, faint, kind):
    x, y, low = np.array(points, float).reshape(-1, 3).T
    return Series(x, y, tone, faint=faint, low=low if kind == "band" else None, thick=kind == "bar")


numbers = st.floats() | st.sampled_from([0.0, 1.0, -1.0, 1e9, 1e-300, 1 + 1e-12])
series = st.builds(
    make_series,
    st.lists(st.tuples(numbers, numbers, numbers), max_size=12),
    st.integers(0, 30) | st.just("dim"),
    st.booleans(),
    st.sampled_from(["line", "line", "band", "bar"]),
)
flags = dict.fromkeys(("log_x", "log_y", "percent", "settle"), st.booleans())
charts = st.builds(
    Chart,
    st.just(""),
    st.lists(series, max_size=3),
    marks=st.lists(st.tuples(numbers, st.just("m")), max_size=2),
    **flags,
)
lenses = st.builds(Lens, st.booleans(), st.integers(0, 2), st.integers(0, 12))


@given(charts, lenses, st.integers(0, 90), st.integers(0, 20), st.booleans())
def test_any_numbers_give_a_chart_that_fits_or_none(chart, lens, width, height, braille):
    plot = draw(chart, lens, width, height, braille=braille)
    lines = plot.lines if plot else []
    assert len(lines) in (0, height)
    assert all(cell_len("".join(part.text for part in line)) <= width for line in lines)


def test_a_power_law_is_a_straight_line_on_log_axes_however_often_it_is_drawn():
    x = np.logspace(0, 4, 50)
    chart = Chart("", [Series(np.append(x, 5), np.append(x**2, np.inf), 0)], log_x=True, log_y=True)
    first, second = (
        ["".join(part.text for part in line) for line in draw(chart, Lens(), 45, 10, braille=False).lines]
        for _ in range(2)
    )
    assert first == second and first[0].startswith("1e8") and first[8].lstrip().startswith("1┤*")
    middles = [(line.index("*") + line.rindex("*")) / 2 for line in first[1:8]]
    assert np.allclose(np.diff(middles), -5, atol=1)


def test_a_band_is_filled_between_its_edges():
    x = np.array([0.0, 1.0])
    chart = Chart("", [Series(x, np.array([0.0, 4.0]), "dim", low=np.zeros(2))], "epoch")
    *rows, axis = ("".join(part.text for part in line) for line in draw(chart, Lens(), 42, 6).lines)
    assert [row.count("░") for row in rows] == [5, 15, 25, 35, 39] and axis.endswith("epoch")
