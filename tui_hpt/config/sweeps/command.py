"""A sweep's `program` and `command` as a preset's `[code]`."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from tui_hpt.config.command import NO_FLAGS, PLACEHOLDER
from tui_hpt.config.sweeps.keys import Keys
from tui_hpt.config.sweeps.macros import VALUE_MACROS
from tui_hpt.errors import suggest

_ENV, _INTERPRETER, _PROGRAM = "${env}", "${interpreter}", "${program}"
_DEFAULT = [_ENV, _INTERPRETER, _PROGRAM, "${args}"]
_MACROS = (_ENV, _INTERPRETER, _PROGRAM, *VALUE_MACROS)
_VARIABLE = re.compile(r"\$\{envvar:(\w+)\}")


def code_of(sweep: Keys, folder: Path) -> dict[str, Any]:
    """`folder` holds the sweep file."""
    words = [_word(sweep, word) for word in (sweep.items("command") if "command" in sweep else _DEFAULT)]
    # Where `env` only looks the program up, it is left out, so that a Python script gets the warm start.
    if words[0] == "env" and len(words) > 1 and not re.match(r"-|\w+=", words[1]):
        del words[0]
    script = sweep.text("program") if "program" in sweep else next(filter(_is_script, words), None)
    return {"command": words, "flags": NO_FLAGS, "wandb": True, "folder": str(_working_folder(script, folder))}


def _word(sweep: Keys, word: Any) -> str:
    if word is None or isinstance(word, dict | list):
        raise sweep.refusal("command", f"should list words, not {str(word)[:60]}. Put such a word in quotes")
    if word == _ENV:
        return "env"
    if word == _INTERPRETER:
        return "python3" if shutil.which("python3") and not shutil.which("python") else "python"
    text = sweep.text("program") if word == _PROGRAM else str(word)
    if re.fullmatch(r"\$\{[^{}]*\}", text) and text not in _MACROS and not _VARIABLE.fullmatch(text):
        raise sweep.refusal("command", f"{text} is no macro of W&B's. {suggest(text, _MACROS)}")
    # Braces mean nothing to W&B, so they are doubled to mean nothing to us.
    return _VARIABLE.sub(r"${env:\1}", PLACEHOLDER.sub(r"{\g<0>}", text))


def _is_script(word: str) -> bool:
    return word.endswith((".py", ".sh"))


def _working_folder(script: str | None, folder: Path) -> Path:
    """W&B's agent runs in the current folder. The sweep file's own is taken if the script is only there."""
    if script and not os.path.exists(script) and os.path.exists(folder / script):  # noqa: PTH110 (it never raises)
        return folder
    return Path.cwd()
