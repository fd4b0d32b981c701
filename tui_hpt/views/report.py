"""One self-contained HTML page with a run's tables and charts. It has no scripts, and loads nothing."""

import contextlib
from collections.abc import Iterable
from html import escape
from itertools import islice

from tui_hpt.config.loading import to_toml
from tui_hpt.errors import InputError
from tui_hpt.journal.ending import ending
from tui_hpt.journal.runs import Run
from tui_hpt.journal.view import RunView
from tui_hpt.text import plain
from tui_hpt.views import fit, summary
from tui_hpt.views.axes import Lens, frame, told_apart
from tui_hpt.views.parts import Cell, Chart, Focus, Styled, Table, method_view, text_of

MOST_ROWS = 200
MOST_CHARTS = 12
"""Of one sheet."""
_WIDTH, _HEIGHT, _LEFT, _BELOW = 420, 220, 92, 40
_ROUND = 'stroke-linecap="round"'
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b07d00", "#7b3294")
_WORDS = {
    "dim": "#888",
    "good": "#00875f",
    "bad": "#d22",
    "shade0": "#00875f",
    "shade1": "#0072b2",
    "shade2": "#b07d00",
    "shade3": "#888",
}
_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.05rem; margin: 1.6rem 0 .4rem } p { margin: .25rem 0; white-space: pre-wrap }
.scroll { max-height: 28rem; overflow: auto } figure { margin: 0 } figure p { min-height: 1.45em }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 26rem), 1fr)); gap: 0 1rem }
.result { border-left: 4px solid #00875f; background: #00875f18; padding: .6rem 1rem; overflow-wrap: anywhere }
.lead { font-size: 1.2rem; font-weight: 600 } .dim { color: #888 } pre { overflow: auto }
table { border-collapse: collapse; font: 13px/1.5 ui-monospace, monospace }
td, th { padding: 0 .6em; text-align: right; white-space: pre } .left { text-align: left }
svg { width: 100%; font-size: 11px } svg text { fill: currentColor }
"""


def page(run: Run, view: RunView) -> str:
    from tui_hpt.analysis.importance import Importance
    from tui_hpt.views import importance

    parts, title = method_view(view), _text(f"{view.created.name or view.created.title} ({run.id})")
    first, *findings = summary.findings(view) or [ending(view) or "It has no result yet"]
    card = [f'<p class="lead">{_text(first)}</p>', *(f"<p>{_text(line)}</p>" for line in findings)]
    body = [f"<h1>{title}</h1>", f'<section class="result">{"".join(card)}</section>']
    body.append(f'<p class="dim">{_text(summary.progress(view, None))}</p>')
    charts = (chart for sheet in parts.all_sheets().values() for chart in islice(sheet(view, Focus()), MOST_CHARTS))
    drawn = {(chart.title, chart.x_label): chart for chart in charts if not chart.is_empty}
    body.append(_figures(drawn.values()))
    tables = [table(view, Focus()) for table in parts.tables]
    headings = [[column.name for column in table.columns] for table in tables]
    tables += [table for table in parts.printed(view) if [column.name for column in table.columns] not in headings]
    body += map(_table, tables)
    if winners_fit := fit.of(view):
        closer = fit.parts(winners_fit)
        body += [_table(table(view, Focus())) for table in closer.tables]
        body.append(_figures(chart(view, Focus()) for chart in closer.charts))
    with contextlib.suppress(InputError):  # Not every run has trials enough.
        found = Importance(importance.study_of(view))
        body += [_table(importance.bars(found)), *(f"<p>{_cell(line)}</p>" for line in importance.sentences(found))]
        body.append(_figures(importance.dependence(found, factor) for factor in found.ranked()[:6]))
    notes = filter(None, [*summary.notes(view), ending(view)])
    body += ["<h2>Notes</h2>", *(f"<p>{_text(note)}</p>" for note in notes)]
    body.append(f"<h2>Preset</h2><pre>{_text(to_toml(view.preset))}</pre>")
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>'
    return (
        f'<!doctype html>\n<html lang="en"><head>{head}<style>{_STYLE}</style></head><body>\n'
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _text(text: str) -> str:
    return escape(plain(text, multiline=True))


def _colour(tone: str | int) -> str:
    return _PALETTE[tone % len(_PALETTE)] if isinstance(tone, int) else _WORDS.get(tone, "currentColor")


def _cell(cell: Cell) -> str:
    return (
        _text(cell)
        if isinstance(cell, str)
        else f'<span style="color:{_colour(cell.tone)}">{_text(text_of(cell))}</span>'
    )


def _table(table: Table) -> str:
    def line(tag: str, cells: list[Cell]) -> str:
        sides = (' class="left"' if column.left else "" for column in table.columns)
        return (
            "<tr>"
            + "".join(f"<{tag}{side}>{_cell(cell)}</{tag}>" for cell, side in zip(cells, sides, strict=True))
            + "</tr>"
        )

    shown = [table.rows[at] for at in range(min(MOST_ROWS, len(table.rows)))]
    table.fit_digits(shown)
    rows = [line("td", [column.cell(row) for column in table.columns]) for row in shown]
    cut_short = f", the first {MOST_ROWS}" if len(table.rows) > MOST_ROWS else ""
    heading = f"<h2>{_text(table.title)}{cut_short}</h2>"
    names = line("th", [column.name for column in table.columns])
    return heading + (
        f'<div class="scroll"><table>{names}{"".join(rows)}</table></div>' if rows else f"<p>{_text(table.empty)}</p>"
    )


def _figures(charts: Iterable[Chart]) -> str:
    return f'<div class="figures">{"".join(_chart(told_apart(chart)) for chart in charts)}</div>'


def _chart(chart: Chart) -> str:
    if not (framed := frame(chart, Lens(), points=_WIDTH)):
        return ""

    def label(x: float, y: float, text: str, anchor: str = "middle") -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{_text(text)}</text>'

    shapes = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="none" stroke="#888"/>',
        label(_WIDTH / 2, _HEIGHT + 32, chart.x_label),
    ]
    for band in framed.bands:
        assert band.low is not None
        outline = _points([*band.x, *band.x[::-1]], [*band.y, *band.low[::-1]])
        shapes.append(f'<polygon points="{outline}" fill="#888" opacity=".22"/>')
    ticks = framed.x.ticks(6)
    letters = 70 // max(1, len(ticks)) + 2
    shapes += [label(place * _WIDTH, _HEIGHT + 15, text[:letters]) for place, text in ticks]
    shapes += [label(-6, (1 - place) * _HEIGHT + 4, text, "end") for place, text in framed.y.ticks(6)]
    for series in (one for one in framed.series if one.dots):
        shapes += [
            f'<circle cx="{x * _WIDTH:.1f}" cy="{(1 - y) * _HEIGHT:.1f}" r="{1.5 if series.faint else 3}" '
            f'fill="{_colour(series.tone)}"/>'
            for x, y in zip(series.x, series.y, strict=True)
        ]
    for series in (one for one in framed.series if not one.dots):
        stroke = 'stroke-width="12"' if series.thick else f'stroke-width="{0.7 if series.faint else 1.6}" {_ROUND}'
        points = _points(series.x, series.y)
        shapes.append(f'<polyline points="{points}" fill="none" stroke="{_colour(series.tone)}" {stroke}/>')
    for index, (place, text) in enumerate(framed.marks):
        shapes.append(f'<path d="M{place * _WIDTH:.1f} 0v{_HEIGHT}" stroke="#888" stroke-dasharray="3"/>')
        shapes.append(label(place * _WIDTH - 3, 14 + 13 * index, text, "end"))
    legend = " &nbsp; ".join(_cell(Styled(series.label, series.tone)) for series in chart.series if series.label)
    size = f'viewBox="{-_LEFT} -8 {_WIDTH + _LEFT + 24} {_HEIGHT + _BELOW + 8}"'
    return (
        f'<figure><h2>{_text(chart.title)}</h2><p>{legend}</p><svg role="img" {size}>{"".join(shapes)}</svg></figure>'
    )


def _points(xs: Iterable[float], ys: Iterable[float]) -> str:
    return " ".join(f"{x * _WIDTH:.1f},{(1 - y) * _HEIGHT:.1f}" for x, y in zip(xs, ys, strict=True))
