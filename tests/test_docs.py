"""In the docs, `sh` blocks are run, and a block that starts with a file's name in a comment is that file."""

import os
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest
from support import PROGRAM, ROOT

from tui_hpt.config import library, loading

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.release
def test_its_commands_work(page, tmp_path):
    text = page.read_text("utf-8")
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
        if name := re.match(r"# (\w+\.(?:py|toml|yaml))\n", block):
            Path(name[1]).write_text(block)
        elif language == "sh":
            path = {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
            # To a file, since a pipe would stay open for as long as any process that they leave behind.
            with (tmp_path / "printed").open("w") as printed:
                streams = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
                done = subprocess.run(["sh", "-ec", block], env=os.environ | path, timeout=600, **streams)
            assert done.returncode == 0, (tmp_path / "printed").read_text()
        elif language == "toml":
            data = "" if "command =" in block else '[data]\nsource = "iris"\n'
            loading.from_text(data + block, Path("shown.toml"))
        else:  # These need a network, a cluster or an hour, so their presets and settings are only checked.
            for line in re.findall(r"hpt-tui run .*", block):
                words = shlex.split(
                    line.replace("my-preset.toml", "digits-pbt").replace("$head", "head"), comments=True
                )
                loading.load(
                    library.find(words[2]).path, [words[at + 1] for at, word in enumerate(words) if word == "--set"]
                )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not heading or f"# {heading.replace('-', ' ')}\n" in linked.read_text("utf-8").lower(), heading


def test_the_preset_reference_is_what_the_models_say():
    made = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["page"]()
    assert (ROOT / "docs" / "presets.md").read_text("utf-8") == made, "run `make docs`"
