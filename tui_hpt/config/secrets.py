"""Values that a preset takes from the environment, and keeping credentials out of what is shared."""

import os
import re
from collections.abc import Mapping
from typing import Any

from tui_hpt.config.base import Refusal
from tui_hpt.config.nesting import leaves, mapped
from tui_hpt.config.priors import is_inner_prior, parse_prior
from tui_hpt.errors import InputError

_VARIABLE = re.compile(r"\$\{env:([A-Za-z_]\w*)\}")
_SECRET_NAME = re.compile(
    r"(.*_)?(pass(word|wd|phrase)?|pwd|secrets?|credentials?|auth(orization)?|cookie|sig(nature)?"
    r"|(api|access|secret|private|account|auth|license|wandb)_?key(_id)?|(api|auth|access)?token)"
    r"|.*(password|secret).*"
)
_NOT_SECRET = re.compile(
    r"(.*_)?(pad|eos|bos|unk|sep|cls|mask|start|end|stop|special|blank|image|per)_token|.*_(file|path|dir)"
    r"|.*(low|high|band|forward|backward|first|second|single|two|multi)_pass"
)
"""The field's own uses of those words."""
_LOGIN = re.compile(r"(?<=://)[^\s/'\"]+(?=@)")
_PAIR = re.compile(r"(?<![\w-])([\w-]{1,100})=([^\s&;'\"]+)")
"""In a URL's query, or in a connection string."""
_FLAG = re.compile(r"""(?<!\S)(--[\w-]{1,100}\s+['"]?)([^\s'"-][^\s'"]*)""")
"""In a command, with its value as the next word."""
_SETTING = re.compile(r"\{[\w.+-]+\}|[-+]?(\d{1,3}|\d*\.\d+)(e[-+]?\d+)?|true|false|none", re.IGNORECASE)
"""In a command, what is no secret whatever its flag is called."""
_SHORTEST = 4
"""A shorter secret is not looked for in other text, where it would match by chance."""


def from_environment(value: Any) -> Any:
    """A copy with each `${env:NAME}` replaced by that variable's text."""

    def read(reference: re.Match[str]) -> str:
        if reference[1] not in os.environ:
            raise InputError(f"The preset takes a value from the environment variable {reference[1]}, which is not set")
        return os.environ[reference[1]]

    return mapped(value, lambda _, item: _VARIABLE.sub(read, item) if isinstance(item, str) else item)


def check_environment(stored: Mapping[str, Any], *, own_data: bool) -> None:
    """Refuse a variable that is not set, or that stands where we would have to store what it holds."""
    for place, value in leaves(stored):
        for_code = place[0] in ("params", "method") or place[:2] in (("data", "options"), ("code", "command"))
        for name in _VARIABLE.findall(str(value)):
            if not (for_code or (own_data and place[0] == "data") or place == ("description",)):
                reason = "only what goes to your own code can come from the environment. Use --set for this one"
                raise Refusal(".".join(place), reason)
            if name not in os.environ and place != ("description",):
                raise Refusal(".".join(place), f"the environment variable {name} is not set")


def variables(stored: Mapping[str, Any]) -> list[str]:
    return _VARIABLE.findall(str(stored))


def environment_values(stored: Mapping[str, Any]) -> dict[str, str]:
    """What the preset's variables hold here, each with the reference that stands for it."""
    return {os.environ[name]: f"${{env:{name}}}" for name in variables(stored) if name in os.environ}


def hidden(text: str, stand_ins: Mapping[str, str]) -> str:
    """The text with each secret replaced by its stand-in."""
    secrets = sorted((secret for secret in stand_ins if len(secret) >= _SHORTEST), key=len, reverse=True)
    if not secrets:
        return text
    return re.sub("|".join(map(re.escape, secrets)), lambda found: stand_ins[found[0]], text)


def is_secret(name: str) -> bool:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return bool(_SECRET_NAME.fullmatch(words)) and not _NOT_SECRET.fullmatch(words)


class Redaction:
    """Puts `${env:NAME}` in the place of a preset's credentials, so that a shared preset runs once NAME is set."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._stand_ins: dict[str, str] = {}
        command = stored.get("code", {}).get("command", "")
        self._in_command(command if isinstance(command, str) else " ".join(command))
        self.values(stored)

    def values(self, table: Any) -> Any:
        """A copy of a preset, or of a member's values, that can be shared."""
        return mapped(table, self._value)

    def text(self, text: str) -> str:
        """A message, such as an error of the user's code, that can be shared."""
        return self._within("url", hidden(text, self._stand_ins))

    def _value(self, dotted: str, value: Any) -> Any:
        name, secret = dotted.rpartition(".")[2], any(map(is_secret, dotted.split(".")))
        if dotted == "code.command":
            return self._in_command(value)
        if secret and is_inner_prior(value):
            options = parse_prior(value).options
            return f"choices({[self._value(dotted, option) for option in options]})" if options else value
        # A number is a setting, as `n_pass = 2` is, unless its name leaves no doubt.
        if (secret and isinstance(value, str)) or (type(value) is int and name.lower().endswith("password")):
            return self._stand_in(name, str(value))
        return self._within(name, value) if isinstance(value, str) else value

    def _in_command(self, text: str) -> str:
        def flag(found: re.Match[str]) -> str:
            name = found[1].strip("-'\" \t\n")
            is_credential = is_secret(name) and not _SETTING.fullmatch(found[2])
            return found[1] + self._stand_in(name, found[2]) if is_credential else found[0]

        return self._within("command", _FLAG.sub(flag, hidden(text, self._stand_ins)))

    def _within(self, name: str, text: str) -> str:
        def login(found: re.Match[str]) -> str:
            user, colon, password = found[0].partition(":")
            if colon:
                return f"{user}:{self._stand_in(f'{name}_password', password)}"
            return self._stand_in(f"{name}_token", user)

        def pair(found: re.Match[str]) -> str:
            secret = is_secret(found[1]) or found[1].lower() == "key"
            if found[1].startswith("-") or name == "command":
                secret = secret and not _SETTING.fullmatch(found[2])
            return f"{found[1]}={self._stand_in(f'{name}_{found[1]}', found[2])}" if secret else found[0]

        return _PAIR.sub(pair, _LOGIN.sub(login, text))

    def _stand_in(self, name: str, secret: str) -> str:
        if not secret or _VARIABLE.fullmatch(secret):
            return secret
        if secret not in self._stand_ins:
            variable = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII).upper()
            if f"${{env:{variable}}}" in self._stand_ins.values():
                variable += f"_{len(self._stand_ins) + 1}"
            self._stand_ins[secret] = f"${{env:{variable}}}"
        return self._stand_ins[secret]
