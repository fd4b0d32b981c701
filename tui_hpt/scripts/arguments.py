"""The flags that a Python script defines with argparse or click, read from its source without running it."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Flag:
    spelling: str
    """Such as `--batch-size`."""
    dest: str
    is_switch: bool = False
    """It takes no value. The value true gives it, and false leaves it out."""
    opposite: str | None = None
    """The switch for the other meaning, such as `--no-cache`."""
    list_style: str | None = None
    """`spread` for `--sizes 1 2`, or `repeated` for `--size 1 --size 2`."""
    is_bool_call: bool = False
    """It has `type=bool`, to which any text but the empty one is true."""


@dataclass
class Source:
    flags: dict[str, Flag] = field(default_factory=dict)
    """By each spelling, without its dashes and with underscores inside."""
    uses_hydra: bool = False

    def flag(self, name: str) -> Flag | None:
        return self.flags.get(_plain(name))


def read_source(text: bytes) -> Source:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError):  # It may be written for another Python.
        return Source()
    source = Source(uses_hydra=any(isinstance(node, ast.Call) and _called(node) == "hydra.main" for node in nodes))
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if _called(call).rpartition(".")[2] in ("add_argument", "option"):
            source.flags |= _flags_of(call)
    return source


def is_ever_read(flag: Flag, texts: list[bytes]) -> bool:
    """Whether some code may read the flag's value. Code that hands all its arguments on may."""
    dest = re.escape(flag.dest.encode())
    reads = re.compile(
        rb"(?<![\w-])(?<!dest=.)%s(?![\w-])|vars\(|__dict__|getattr\(|[(,]\s*\*\*|config\.update|hyperparam|config="
        % dest
    )
    return any(reads.search(re.sub(rb"(?s)help\s*=\s*(['\"]).*?\1|#[^\n]*", b"", text)) for text in texts)


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func) if isinstance(call.func, ast.Name | ast.Attribute) else ""


def _flags_of(call: ast.Call) -> dict[str, Flag]:
    words = [str(one.value) for one in call.args if isinstance(one, ast.Constant) and str(one.value).startswith("-")]
    if not words:
        return {}
    given: dict[str | None, Any] = {
        one.arg: one.value.value if isinstance(one.value, ast.Constant) else ast.unparse(one.value)
        for one in call.keywords
    }
    spellings = [word.partition("/")[0].strip() for word in words]
    first = next((one for one in spellings if one.startswith("--")), spellings[0])
    opposite = next((word.partition("/")[2].strip() for word in words if "/" in word), None)
    action = str(given.get("action"))
    if action.endswith("BooleanOptionalAction"):
        opposite = f"--no-{first[2:]}"
    is_switch = bool(opposite or given.get("is_flag") or action in ("store_true", "store_false"))
    list_style = None
    if action in ("append", "extend") or given.get("multiple"):
        list_style = "repeated"
    elif given.get("nargs") not in (None, "?"):
        list_style = "spread"
    dest = str(given.get("dest") or _plain(first))
    return {
        _plain(one): Flag(one, dest, is_switch, opposite, list_style, given.get("type") == "bool") for one in spellings
    }


def _plain(name: str) -> str:
    return name.lstrip("-").replace("-", "_")
