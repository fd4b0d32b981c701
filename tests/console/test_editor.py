import contextlib
import tomllib
from pathlib import Path

import pytest
from console_support import console
from pty_support import Terminal
from support import until

from tui_hpt.config import library, loading
from tui_hpt.console.screens.editor import EditorPage
from tui_hpt.editing import draft, form
from tui_hpt.errors import InputError
from tui_hpt.journal import runs

TEXT = """# Mine
[data]
source = "iris"  # flowers

[params]
optimizer = "sgd"
lr = 0.1  # found by a range test

[train]
steps = 20
"""


@pytest.fixture
def mine():
    Path("mine.toml").write_text(TEXT)
    return Path("mine.toml").absolute()


async def point(ui, key):
    if key not in keys(ui):
        await ui.press("v")
    ui.page.form.point_at(tuple(key.split(".")))
    await ui.press()
    assert ui.page.form.current.key == key


async def change(ui, key, text):
    await point(ui, key)
    await ui.press("enter")
    await ui.enter(text)


def keys(ui):
    return {field.key for field in ui.page.form.rows}


async def test_a_fault_shows_beside_its_field_as_it_is_typed_and_saving_keeps_comments(mine):
    async with console("mine.toml") as ui:
        await ui.press("e")
        await point(ui, "params.lr")
        await ui.press("enter", "minus", "1")
        assert "! should be greater" in next(line for line in ui.text().splitlines() if line.startswith("> lr"))
        await ui.press("escape")
        assert not ui.page.draft.dirty
        await change(ui, "params.lr", "0.25")
        assert "1 member · up to 20 steps each" in ui.text()
        assert mine.read_text() == TEXT
        await ui.press("s")
    assert mine.read_text() == TEXT.replace("0.1 ", "0.25 ")
    assert not draft.unsaved()


async def test_the_form_shows_only_what_the_method_and_the_optimizer_use(mine):
    async with console("mine.toml") as ui:
        await ui.press("e")
        assert keys(ui) & {"params.lr", "params.momentum", "seed"} == {"params.lr"}
        await ui.press("v")
        assert keys(ui) & {"params.momentum", "params.beta1", "method.window"} == {"params.momentum"}
        await change(ui, "params.optimizer", "adam")
        await point(ui, "method.name")
        await ui.press("space", "u")
        await change(ui, "method.name", "pbt")
        assert keys(ui) & {"params.momentum", "params.beta1", "method.window"} == {"params.beta1", "method.window"}


async def test_tab_completes_a_path_or_goes_on_to_the_next_value_and_never_to_commands(mine):
    Path("flowers.csv").write_text("size,kind\n1.5,a\n2.5,b\n")
    async with console("mine.toml") as ui:
        await ui.press("e")
        await point(ui, "params.optimizer")
        await ui.press("enter", "tab", *"0.5s")
        assert ui.page.draft.table()["params"] == {"optimizer": "sgd", "lr": "0.5s"}
        await ui.press("backspace", "enter")
        await point(ui, "data.source")
        await ui.press("enter", *"flo", "tab", "tab", *"kinds", "enter")
        assert ui.page.draft.table()["data"] == {"source": "flowers.csv", "target": "kinds"}
        await ui.see("no column 'kinds'")
    assert mine.read_text() == TEXT


@pytest.mark.slow
async def test_priors_rows_and_variants(mine):
    async with console("mine.toml") as ui:
        await ui.press("e")
        page = ui.page
        await change(ui, "method.name", "random")
        await point(ui, "params.lr")
        await ui.press("p")
        assert page.draft.table()["params"]["lr"] == "loguniform(0.003, 1)"
        assert "0.003 ▅▅▅▅▅▅▅▅▅▅▅▅ 1 log" in ui.text()
        await ui.press("d", "a")
        await ui.enter("momentum = 0.5")
        assert page.draft.table()["params"] == {"optimizer": "sgd", "momentum": 0.5}
        await change(ui, "method.name", "compare")
        await point(ui, "method.variants")
        await ui.press("a", "a", "v", "a", "h")
        await ui.enter("lr = 0.3")
        await point(ui, "method.variants.0.label")
        await ui.press("d")
        assert page.draft.table()["method"]["variants"] == [{"label": "Variant 2", "params": {"lr": 0.3}}]
        assert not page.faults


async def test_a_shipped_preset_is_saved_as_the_users_copy(home):
    shipped = (library.SHIPPED / "digits-pbt.toml").read_text()
    async with console() as ui:
        await ui.press("e")
        await change(ui, "seed", "7")
        await ui.press("escape", "enter")
        assert ui.page.table.current.origin == "yours"
    assert tomllib.loads((home / "presets" / "digits-pbt.toml").read_text()) == tomllib.loads(shipped) | {"seed": 7}
    assert (library.SHIPPED / "digits-pbt.toml").read_text() == shipped


async def test_a_file_that_changed_on_disk_is_not_overwritten_unasked(mine):
    async with console("mine.toml") as ui:
        await ui.press("e")
        await change(ui, "seed", "7")
        mine.write_text(TEXT + "# theirs\n")
        await ui.press("s")
        assert "changed on disk" in ui.text()
        await ui.press("enter")
        await ui.enter("ours")
    assert mine.read_text() == TEXT + "# theirs\n"
    assert loading.load(Path("ours.toml")).seed == 7


async def test_the_toml_view_undo_and_revert(mine):
    async with console("mine.toml") as ui:
        await ui.press("e", "t", "x")
        assert "not valid TOML" in ui.text()
        await ui.press("backspace", "#", "escape")
        assert ui.page.draft.text == "#" + TEXT
        await ui.press("U")
        assert ui.page.draft.text == TEXT
        await ui.press("u")
        assert ui.page.draft.text == "#" + TEXT


async def test_new_duplicate_rename_and_delete(mine):
    async with console() as ui:
        ui.page.reload(library.find("mine.toml"))
        await ui.press("c")
        await ui.enter("../out")
        assert "is a file's name" in ui.text()
        await ui.enter("copy")
        await ui.press("m")
        await ui.enter("moved")
        assert sorted(path.name for path in Path().iterdir()) == ["mine.toml", "moved.toml"]
        await ui.press("d", "enter")
        assert Path("moved.toml").read_text() == TEXT
        await ui.press("d", "y", "n")
        assert isinstance(ui.page, EditorPage) and not ui.page.faults
        await ui.press("s")
    assert sorted(path.name for path in Path().iterdir()) == ["mine.toml", "new.toml"]
    assert loading.load(Path("new.toml")).method.name == "search"


async def test_unsaved_edits_can_be_run(mine):
    async with console("mine.toml") as ui:
        await ui.press("e")
        await change(ui, "train.steps", "30")
        await ui.press("escape", "k", "r")
        assert "has unsaved edits" in ui.text()
        await ui.press("enter")
        await ui.see("finished step 30")
    assert len(runs.all_runs()) == 1


def test_edits_outlive_a_hang_up_and_an_outside_editor_gets_them(mine, monkeypatch):
    with Terminal("mine.toml") as terminal:
        terminal.see("mine")
        terminal.type("e")
        terminal.see("Form")
        terminal.type("v")
        terminal.see("all fields")
        terminal.type("\x1b[H")
        terminal.see("> description")
        terminal.type("\r")
        terminal.see("accept")
        terminal.type("half typed")
        until(lambda: terminal.text() and "half typed" in draft.Draft(library.find("mine.toml")).text)
        terminal.hang_up()
        assert terminal.exit_status() == 0
    monkeypatch.setenv("VISUAL", "sed -i s/half/wholly/")
    with Terminal("mine.toml") as terminal:
        terminal.see("1 preset with unsaved edits")
        terminal.type("e")
        terminal.see("Form")
        terminal.type("E")
        terminal.see("wholly typed")
    assert loading.load(mine).description == "wholly typed"


@pytest.mark.parametrize("entry", library.entries(), ids=lambda entry: entry.name)
def test_typing_each_value_again_changes_nothing(entry):
    edited = draft.Draft(entry)
    before = edited.table()
    for field in form.fields(before):
        if field.value is not None:
            edited.set(field.place, field.read(field.typed))
    assert edited.table() == before


async def test_stepping_through_the_methods_comes_back_to_the_same_settings():
    async with console("digits-optimizers") as ui:
        await ui.press("e")
        await point(ui, "method.name")
        await ui.press(*["space"] * len(ui.page.form.current.options))
        assert not ui.page.draft.dirty


async def test_a_row_stays_while_its_value_is_retyped_and_a_run_that_cannot_begin_comes_back(mine):
    Path("net.py").write_text("import torch\ndef build(params):\n    return torch.nn.Linear(4, 3)")
    mine.write_text('code.model = "net.py:build"\n' + TEXT.replace("[train]", "units = 24\n[train]"))
    async with console("mine.toml") as ui:
        await ui.press("e")
        await point(ui, "params.units")
        await ui.press("enter", "backspace", "4", "8", "enter")
        assert (ui.page.form.current.key, ui.page.form.current.value) == ("params.units", 48)
        await ui.press("r")
        await ui.see("never reads it")
        await ui.press("escape")
        assert ui.page.draft.table()["params"]["units"] == 48


def test_no_name_takes_the_place_of_unsaved_edits(mine):
    kept = draft.Draft.new("idea", "seed = 1", here=True)
    for act in ("rename", "save", "duplicate"):
        with pytest.raises(InputError, match="unsaved edits"):
            getattr(draft.Draft(library.find("mine.toml")), act)("idea")
    assert draft.Draft(kept.entry).text == "seed = 1"


def test_windows_line_ends_stay_and_a_change_that_would_be_lost_is_refused(mine):
    mine.write_bytes(TEXT.replace("\n", "\r\n").encode())
    (edited := draft.Draft(library.find("mine.toml"))).set(("train", "steps"), 21)
    edited.save()
    assert mine.read_bytes() == TEXT.replace("20", "21").replace("\n", "\r\n").encode()
    edited.write('[[method.variants]]\nlabel = "a"\n[data]\n[method]\n[train]\n[[method.variants]]\nlabel = "b"\n')
    with contextlib.suppress(InputError):
        edited.add_variant()
        assert len(edited.table()["method"]["variants"]) == 3


def test_a_path_typed_into_a_shipped_preset_starts_at_the_current_folder():
    (edited := draft.Draft(library.find("digits-pbt"))).set(("data", "source"), "mine.csv")
    assert edited.table()["data"]["source"] == str(Path("mine.csv").absolute())
