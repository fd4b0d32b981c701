"""The preset that `hpt-tui tune` makes of a command in which `NAME~PRIOR` marks what to search."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from tui_hpt.config.command import OUR_NAMES
from tui_hpt.config.loading import Table, assign
from tui_hpt.config.priors import is_prior
from tui_hpt.errors import InputError

DEFAULT_TRIALS = 50
_MARKED = re.compile(r"(?P<lead>-{1,2}|\+{0,2})(?P<name>[A-Za-z_][\w./-]*)~(?P<prior>\w+\(.*)", re.DOTALL)


def table_for(words: Sequence[str], *, has_config: bool = False) -> Table:
    """With a config file, a marked name that is not a flag is set in that file."""
    table: dict[str, Any] = {"code": {}, "params": {}, "train": {}, "method": {"name": "search"}}
    command, names = [], set()
    for word in words:
        if not (marked := _MARKED.fullmatch(word)):
            command.append(word)
            continue
        name = re.sub(r"[-/]", "_", marked["name"])
        if not is_prior(marked["prior"]):
            raise InputError(f"{word}: that is not a prior. Write one such as --lr~'loguniform(1e-5, 1)'")
        if name in names or name in set(OUR_NAMES) - {"seed"}:
            raise InputError(f"{word}: {name} is marked twice" if name in names else f"{word}: {{{name}}} is ours")
        names.add(name)
        assign(table, ["params", *name.split(".")], marked["prior"])
        if marked["lead"] or not has_config:
            command.append(f"{marked['lead']}{marked['name']}={{{name}}}")
    # As text it is easier to edit, and a word that is quoted cannot be mistaken for a shell's.
    table["code"]["command"] = " ".join(
        word if re.fullmatch(r"[\w{}=./+-]+", word) else shlex.quote(word) for word in command
    )
    return table
