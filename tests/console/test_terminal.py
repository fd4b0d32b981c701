"""What happens to a run when its terminal does not last."""

from functools import cache
from pathlib import Path

import psutil
import pytest
import tomlkit
from pty_support import Terminal
from support import exported, finish, small, table, until

from tui_hpt.journal import runs
from tui_hpt.journal.lock import is_live
from tui_hpt.outputs.listing import listed

LENGTHS = {"steps": 12_000, "eval_every": 200}


@cache
def unbroken():
    return exported(finish(small("pbt", *(f"train.{key}={value}" for key, value in LENGTHS.items()))), "history")


@pytest.fixture(autouse=True)
def long_preset():
    Path("long.toml").write_text(tomlkit.dumps(table() | {"train": LENGTHS}))


def under_way(terminal):
    run = until(lambda: terminal.text() and runs.all_runs())[0]
    until(lambda: terminal.text() and run.read().view.step)
    assert is_live(run)
    return run


def start_in_console(terminal):
    terminal.see("long")
    terminal.type("r")
    return under_way(terminal)


def assert_ends_as_if_unbroken(run, home):
    until(lambda: not is_live(run))
    assert listed(run)["status"] == "finished"

    def ours():
        for process in psutil.process_iter(["environ", "status"]):
            same_home = (process.info["environ"] or {}).get("HPT_TUI_HOME") == str(home)
            if same_home and process.info["status"] != "zombie":
                yield process

    until(lambda: not list(ours()))
    assert exported(run, "history") == unbroken()


@pytest.mark.parametrize("controlling", [True, False], ids=["with SIGHUP", "without SIGHUP"])
@pytest.mark.slow
def test_closing_the_consoles_terminal(controlling, home):
    with Terminal("long.toml", controlling=controlling) as terminal:
        run = start_in_console(terminal)
        terminal.hang_up()
        assert terminal.exit_status() == 0
    assert_ends_as_if_unbroken(run, home)


@pytest.mark.slow
def test_closing_the_terminal_of_a_foreground_run(home):
    with Terminal("run", "long.toml") as terminal:
        run = under_way(terminal)
        terminal.hang_up()
        assert terminal.exit_status() == 0
    assert_ends_as_if_unbroken(run, home)


@pytest.mark.slow
def test_a_console_that_crashes_on_a_mouse_report_that_is_not_utf8(home):
    with Terminal("long.toml") as terminal:
        run = start_in_console(terminal)
        terminal.type(b"\x1b[M \xff\xfe")
        until(lambda: terminal.text() and not is_live(run))
    assert_ends_as_if_unbroken(run, home)


@pytest.mark.slow
def test_quitting_keeps_a_paused_run_which_the_next_console_shows_and_continues(home):
    with Terminal("long.toml") as terminal:
        run = start_in_console(terminal)
        terminal.type("p")
        terminal.see("paused")
        terminal.type("q")
        terminal.see("Keep it running")
        terminal.type("\r")
        assert terminal.exit_status() == 0
    with Terminal() as terminal:
        terminal.see("1 run still running")
        terminal.type("3")
        terminal.see("paused")
        terminal.type("\r")
        terminal.see("continue")
        terminal.type("p")
        terminal.see("finished")
        terminal.type("q")
        assert terminal.exit_status() == 0
    assert_ends_as_if_unbroken(run, home)


@pytest.mark.slow
def test_quitting_can_stop_the_run():
    with Terminal("long.toml") as terminal:
        run = start_in_console(terminal)
        terminal.type("\x03")
        terminal.see("Stop it")
        terminal.type("s")
        assert terminal.exit_status() == 0
        terminal.see(f"hpt-tui resume {run.id}")
    assert listed(run)["status"] == "stopped"


def test_a_console_with_no_run_goes_when_its_terminal_does():
    with Terminal(controlling=False) as terminal:
        terminal.see("digits-pbt")
        terminal.hang_up()
        assert terminal.exit_status() == 0


def test_under_no_color_all_is_in_the_terminals_own_colours(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    with Terminal() as terminal:
        terminal.see("digits-pbt")
        cells = [cell for line in terminal.screen.buffer.values() for cell in line.values()]
    assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}


@pytest.mark.parametrize(
    "way_in",
    [{"/": "all these words"}, {"e": "Form", "\r": "accept"}, {"e": "Form", "t": "━TOML"}],
    ids=["a dialog", "a value", "the TOML"],
)
@pytest.mark.slow
def test_keys_that_arrive_in_a_bunch_keep_their_order(way_in):
    with Terminal() as terminal:
        terminal.see("digits-pbt")
        for keys, words in way_in.items():
            terminal.type(keys)
            terminal.see(words)
        terminal.type("qb\x7fcd\x1b[De")
        terminal.see("qced")
