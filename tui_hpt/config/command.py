"""A command as a preset gives it: its words, its placeholders, and the Python script that it may run."""

import re
import shlex
from collections.abc import Container, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator

PLACEHOLDER = re.compile(r"\{(\{[\w.+-]+\})\}|(?<!\$)\{(?P<name>[\w.+-]+)\}")
"""Or `{{name}}`, which stands for that text in single braces. Other braces, as in JSON or `${x}`, stay as they are."""
OUR_NAMES = ("seed", "workdir", "config", "until")
NO_FLAGS = "none"
"""As `code.flags`, it adds no values to the command."""
MAX_LENGTH = 100_000
_SHELL_WORDS = re.compile(r"\|\|?|&&?|;|\d?>>?&?\S*|<")
_INTERPRETER = re.compile(r"python[\d.]*t?")
_PLAIN_OPTIONS = re.compile(r"-([uBOsqb]+|[XW].+)")
"""Those of Python's own options that change nothing of how it finds and runs a script."""


def words_of(command: str | Sequence[str]) -> list[str]:
    return shlex.split(command.replace("\\\n", " ")) if isinstance(command, str) else list(command)


def placeholders(words: Sequence[str]) -> list[str]:
    found = (match["name"] for word in words for match in PLACEHOLDER.finditer(word))
    return list(dict.fromkeys(filter(None, found)))


def is_flag_and_value(first: str, second: str) -> bool:
    """As `--lr {lr}` is."""
    return bool(re.fullmatch(r"--?[A-Za-z][\w.-]*", first) and re.fullmatch(r"\{[\w.+-]+\}", second))


def with_only(words: Sequence[str], names: Container[str]) -> list[str]:
    """Leave out each word that places another name than these, with its flag."""
    kept: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        if all(name in names for name in placeholders([word])):
            kept.append(word)
        elif is_flag_and_value(before, word):
            kept.pop()
    return kept


class PythonCall(NamedTuple):
    """A command that has Python run a script or a module."""

    interpreter: list[str]
    """With its own options."""
    target: str
    is_module: bool
    arguments: list[str]


def python_call(words: Sequence[str]) -> PythonCall | None:
    if not _INTERPRETER.fullmatch(words[0].rpartition("/")[2]):
        return None
    at = 1
    while at < len(words) and (_PLAIN_OPTIONS.fullmatch(words[at]) or words[at] in ("-X", "-W")):
        at += 2 if words[at] in ("-X", "-W") else 1
    interpreter, rest = list(words[:at]), list(words[at:])
    if rest[:1] == ["-m"] and len(rest) > 1:
        return PythonCall(interpreter, rest[1], True, rest[2:])
    if rest and rest[0].endswith(".py") and not placeholders([*interpreter, rest[0]]):
        return PythonCall(interpreter, rest[0], False, rest[1:])
    return None


def _command(value: Any) -> str | list[str]:
    if isinstance(value, list):
        value = [str(word) if type(word) in (int, float) else word for word in value]
    if not isinstance(value, str) and not (isinstance(value, list) and all(isinstance(word, str) for word in value)):
        raise ValueError('should be text such as "python train.py", or a list of its words')
    if len(str(value)) > MAX_LENGTH or "\0" in "".join(value):
        raise ValueError(f"should be text of up to {MAX_LENGTH:,} characters")
    try:
        words = words_of(value)
    except ValueError as error:
        raise ValueError(f"cannot be split into words: {str(error).lower()}") from None
    if not words or not words[0]:
        raise ValueError("is empty")
    if re.match(r"\w+=", words[0]):
        raise ValueError(f"is not given to a shell. To set a variable, write: env {words[0]} …")
    unquoted = shlex.split(value.replace("\\\n", " "), posix=False) if isinstance(value, str) else []
    if operator := next(filter(_SHELL_WORDS.fullmatch, unquoted), None):
        raise ValueError(f"is not given to a shell, so '{operator}' would reach the program. Put the line in a script")
    return value


Command = Annotated[str | list[str], PlainValidator(_command)]
