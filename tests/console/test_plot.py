import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from tui_hpt.console.plot import draw
from tui_hpt.views.axes import Lens
from tui_hpt.views.parts import Chart, Series

numbers = st.floats() | st.sampled_from([0.0, 1.0, -1.0, 1e9, 1e-300, 1 + 1e-12])
series = st.builds(
    lambda points, tone, faint: Series(*np.array(points, float).reshape(-1, 2).T, tone, faint=faint),
    st.lists(st.tuples(numbers, numbers), max_size=12),
    st.integers(0, 30) | st.just("dim"),
    st.booleans(),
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
    lines = draw(chart, lens, width, height, braille=braille)
    assert len(lines) in (0, height)
    assert all(cell_len("".join(part.text for part in line)) <= width for line in lines)


def test_a_power_law_is_a_straight_line_on_log_axes_however_often_it_is_drawn():
    x = np.logspace(0, 4, 50)
    chart = Chart("", [Series(np.append(x, 5), np.append(x**2, np.inf), 0)], log_x=True, log_y=True)
    first, second = (
        ["".join(part.text for part in line) for line in draw(chart, Lens(), 45, 10, braille=False)] for _ in range(2)
    )
    assert first == second and first[0].startswith("1e8") and first[8].lstrip().startswith("1┤*")
    middles = [(line.index("*") + line.rindex("*")) / 2 for line in first[1:8]]
    assert np.allclose(np.diff(middles), -5, atol=1)
