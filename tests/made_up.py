"""Runs with chosen scores, written straight into a journal."""

import contextlib
import io
import re
from html import unescape
from unittest import mock

from support import small

from tui_hpt.cli import output
from tui_hpt.journal import events as ev
from tui_hpt.journal import log, runs
from tui_hpt.views import report


def made_up(method, params, events, *assignments, metric="accuracy", groups=None, test=None, **started):
    """A finished run of members with these `params`. Further keywords go to its `Started` event."""
    run = runs.create(small(method, *assignments), "made-up")
    groups = groups or [0] * len(params)
    maximize = metric.endswith(("accuracy", "r2", "reward"))
    with contextlib.closing(log.Writer(run.journal, run.journal.stat().st_size)) as writer:
        writer.append([ev.Started("host", "cpu", 1, metric, maximize, 100, **started)])
        writer.append(ev.Add(member, values, 0, 0, groups[member]) for member, values in enumerate(params))
        writer.append([*events, ev.Ended("finished", "budget", 1.0, 1, test)])
    return run


def scores(step, members=None, **valid):
    members = members or list(range(len(next(iter(valid.values())))))
    return ev.Scores(members, [step] * len(members), {}, valid, 0.0, 0)


def rates(*values):
    return [{"lr": value} for value in values]


def shown(run):
    """What `show` prints."""
    with mock.patch("sys.__stdout__", io.StringIO()) as out:
        output.write_run(run, as_json=False)
    return out.getvalue()


def reported(run):
    """The report's text, a table's row to a line."""
    page = re.sub(r"</(tr|h2|p)>", "\n", report.page(run, run.read().view))
    return unescape(re.sub(r"<[^>]+>", " ", page))


def rows_under(title, text, count):
    """The words of a table's first rows."""
    lines = text.splitlines()
    start = next(at for at, line in enumerate(lines) if line.strip(" ━─").startswith(title)) + 2
    return [line.replace(">", " ").split() for line in lines[start : start + count]]
