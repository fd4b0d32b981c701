import fcntl
import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import finish, small

from tui_hpt.config.methods import METHODS
from tui_hpt.errors import InputError
from tui_hpt.journal import commands, lock, log, runs
from tui_hpt.journal.events import Note, Rewind
from tui_hpt.outputs.listing import list_runs, listed
from tui_hpt.views.summary import summarize


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1), st.booleans()), max_size=12))
def test_a_follower_and_a_fresh_reader_agree_through_any_rewinds(acts):
    run = runs.create(small(), "test")
    follower = run.read()
    writer, standing = log.Writer(run.journal, follower.offset), []
    for number, (kind, share, look) in enumerate(acts):
        if kind or not standing:
            standing.append((writer.offset, str(number)))
            writer.append([Note(str(number))])
        else:
            cut = int(share * (len(standing) - 1))
            writer.append([Rewind(standing[cut][0], small().stored())])
            del standing[cut:]
        if look:
            follower.catch_up()
    writer.close()
    follower.catch_up()
    assert follower.view.notes == run.read().view.notes == [text for _, text in standing]


@pytest.mark.parametrize("method", METHODS)
def test_any_damage_to_a_journal_gives_a_summary_or_a_clear_error(method):
    run = finish(small(method))
    whole = run.journal.read_bytes()

    @given(
        st.integers(0, len(whole)), st.integers(0, 300), st.sampled_from([b"", b"\0", b"\n", b"9", b"-", b"\xff", b'"'])
    )
    def check(start, length, junk):
        run.journal.write_bytes(whole[:start] + junk + whole[start + length :])
        try:
            assert summarize(run, run.read().view, live=False)["id"] == run.id
        except InputError:
            assert start <= whole.index(b"\n")

    check()


def test_one_damaged_or_newer_run_never_hides_the_others():
    good, damaged, newer = (runs.create(small(), "test") for _ in range(3))
    damaged.journal.write_bytes(b"\0\0\0")
    newer.journal.write_text('{"type":"created","format":99,"new":[]}\n')
    found = {summary["id"]: summary for summary in list_runs()}
    assert found[good.id]["status"] == "interrupted"
    assert "damaged" in found[damaged.id]["message"]
    assert "newer hpt-tui" in found[newer.id]["message"]
    assert runs.find("latest") == good


def test_a_run_is_found_by_id_prefix_name_folder_or_latest():
    first, second = runs.create(small(), "test", "../odd [/name"), runs.create(small(), "test")
    assert first.folder.parent == runs.runs_folder()
    for reference in (first.id, first.id[:-1], "../odd [/name", str(first.folder)):
        assert runs.find(reference) == first
    assert runs.find("latest") == second
    with pytest.raises(InputError, match="fits 2 runs"):
        runs.find(first.id[:2])


def leave_heartbeat(run, host, age):
    path = run.folder / "pulse.json"
    path.write_text(json.dumps({"host": host, "token": "theirs", "pid": os.getpid()}))
    os.utime(path, (time.time() - age,) * 2)


def test_status_follows_the_lock_and_not_the_process_id():
    run = runs.create(small(), "test")
    held = lock.RunLock(run)
    assert listed(run)["status"] == "running"
    with pytest.raises(InputError, match="running already"):
        lock.RunLock(run)
    fcntl.flock(held.descriptor, fcntl.LOCK_UN)  # As after a reboot: a fresh heartbeat, and its process id in use.
    assert listed(run)["status"] == "interrupted"
    held.release()


def test_a_run_on_another_host_is_live_while_its_heartbeat_is_fresh():
    run = runs.create(small(), "test")
    leave_heartbeat(run, "elsewhere", 30)
    assert listed(run)["status"] == "running"
    with pytest.raises(InputError, match="on elsewhere"):
        lock.RunLock(run)
    leave_heartbeat(run, "elsewhere", 600)
    assert listed(run)["status"] == "interrupted"


def test_a_writer_that_was_replaced_while_frozen_writes_no_more():
    run = runs.create(small(), "test")
    held = lock.RunLock(run)
    leave_heartbeat(run, "elsewhere", 0)
    held._checked -= 600
    with pytest.raises(lock.LostLock, match="elsewhere"):
        held.verify()
    held.release()
    assert lock.read_heartbeat(run).token == "theirs"


def test_only_the_owner_can_command_a_run(monkeypatch):
    run = runs.create(small(), "test")
    held = lock.RunLock(run)
    commands.send(run, "stop")
    monkeypatch.setattr(os, "getuid", lambda: run.folder.stat().st_uid + 1)
    for act in (lambda: commands.send(run, "stop"), lambda: lock.RunLock(run)):
        with pytest.raises(InputError, match="another user"):
            act()
    assert commands.take(run) == ([], False), "a file that someone else put there is no command"
    held.release()
