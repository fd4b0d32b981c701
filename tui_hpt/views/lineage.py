"""Who descended from whom: the lines of weights that lead to the winner and to each living member."""

from dataclasses import dataclass
from itertools import groupby

from tui_hpt.analysis.lineage import Branch, ancestry, family_tree, schedule
from tui_hpt.journal.view import RunView
from tui_hpt.views import curves, members, winner
from tui_hpt.views.parts import Chart, Column, Focus, MethodView, Series, Styled, Table
from tui_hpt.views.pbt import schedule_table


@dataclass
class Line:
    branch: Branch
    passing: list[int]
    """The fork rows of lines further down, whose connections pass this one."""

    @property
    def end(self) -> int:
        return self.branch.rows[-1]


def lines(view: RunView) -> list[Line]:
    """The winner's first. Under each line come those that left it, the latest first, so that none cross."""
    ends = [view.best_row, *(member.row for member in members.ranking(view) if not member.dropped)]
    waiting = [Line(founder, []) for founder in reversed(family_tree(view, ends))]
    found = []
    while waiting:
        found.append(line := waiting.pop())
        children = sorted(line.branch.children, key=lambda child: child.fork)
        waiting += (
            Line(child, line.passing + [one.fork for one in children[:place]]) for place, child in enumerate(children)
        )
    return found


def tree(view: RunView, focus: Focus) -> Table:
    at, holders, best_row = view.history["at"], view.history["member"], view.best_row
    tag = winner.tag(view.best) if view.best else Styled("", "good")
    width, last = max(20, focus.width - 26 - len(tag.text)), at.max(initial=1)

    def column(row: int) -> int:
        return int(at[row] / last * (width - 1)) if row >= 0 else 0

    def drawn(line: Line) -> Styled:
        branch = line.branch
        plain, junction = "━┳" if line.end == view.best_row else "─┬"
        cells = [" "] * width
        for fork in line.passing:
            cells[column(fork)] = "│"
        start, end = column(branch.fork), column(line.end)
        corner = "├" if cells[start] == "│" else "└"
        cells[start : end + 1] = plain * (end + 1 - start)
        for child in branch.children:
            cells[column(child.fork)] = junction
        if branch.fork >= 0:
            cells[start] = corner
        for holder, rows in groupby(branch.rows, lambda row: int(holders[row])):
            stop, name = column(max(rows)), str(holder)
            # A number needs a free cell before it, or two would run together.
            room = "".join(cells[start : stop + 1]).find(plain * (len(name) + 1))
            if room >= 0:
                cells[start + room + 1 : start + room + 1 + len(name)] = name
            start = stop + 1
        return Styled("".join(cells), int(holders[line.end]))

    reach = f"{view.unit} {last:,.0f}"
    columns = [
        Column("member", lambda line: members.label(int(holders[line.end]))),
        members.score_column(view, f"valid_{view.metric}", lambda line: line.end),
        Column("0" + reach.rjust(width - 1), drawn, left=True),
        Column("", lambda line: tag if line.end == best_row else "", left=True),
    ]
    title = "Lineage: each number is the member that held the weights"
    return Table(title, columns, lines(view), "No member has been scored yet", lambda line: _known_as(view, line))


def _known_as(view: RunView, line: Line) -> int:
    return -1 if line.end == view.best_row else int(view.history["member"][line.end])


def _chosen(view: RunView, focus: Focus) -> int:
    """The row where the line under the cursor ends."""
    # After a resume the history may be shorter than when the tree was drawn.
    return focus.row.end if focus.row and focus.row.end < len(view.history) else view.best_row


def stretches(view: RunView, focus: Focus) -> Table:
    row = _chosen(view, focus)
    whose = "The winner's schedule" if row == view.best_row else f"Schedule of #{view.history['member'][row]:.0f}"
    return schedule_table(view, schedule(view, row), whose)


def _along(view: RunView, focus: Focus) -> curves.Draw:
    rows = ancestry(view, _chosen(view, focus))
    tone = int(view.history["member"][rows[-1]]) if len(rows) else 0
    return lambda read: [Series(view.history["at"][rows], read(rows), tone, "this line")]


def _marked(view: RunView, focus: Focus, chart: Chart) -> Chart:
    if _chosen(view, focus) == view.best_row:
        chart.marks = curves.winner_marks(view)
    return chart


def metric(view: RunView, focus: Focus) -> Chart:
    own, column = _along(view, focus), curves.chosen_metric(view, focus)
    return _marked(view, focus, curves.score_chart(view, column, lambda read: curves.band(view, read) + own(read)))


def hyperparameter(view: RunView, focus: Focus) -> Chart:
    return _marked(view, focus, curves.hyperparameter(view, focus, _along(view, focus)))


VIEW = MethodView([tree, stretches], [metric, hyperparameter])
