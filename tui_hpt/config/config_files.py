"""A copy of the user's JSON, YAML or TOML file with some values set, and all else as it was."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit
import yaml
from tomlkit.exceptions import ParseError

from tui_hpt.errors import suggest


def with_values(text: str, suffix: str, values: Mapping[str, Any]) -> str:
    """Names are dotted, and each must be in the file: a new key would most likely be a slip that nothing reads."""
    try:
        if suffix.lower() in (".yaml", ".yml"):
            return _yaml_with(text, values)
        is_json = suffix.lower() == ".json"
        document = json.loads(text) if is_json else tomlkit.parse(text)
    except (yaml.YAMLError, json.JSONDecodeError, ParseError, RecursionError) as error:
        raise ValueError(f"is not valid {suffix[1:].upper()}: {error}") from None
    for name, value in values.items():
        holder, key = _find(document, name)
        if value is None and not is_json:
            del holder[key]  # TOML has no null.
        else:
            holder[key] = value
    return json.dumps(document, indent=2, ensure_ascii=False) if is_json else tomlkit.dumps(document)


def as_yaml(value: Any) -> str:
    """On one line, and in a form that YAML 1.1 and 1.2 read alike: `1e-05` would be text to the first."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_yaml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {as_yaml(item)}" for key, item in value.items()) + "}"
    written = json.dumps(value, ensure_ascii=False)
    return written.replace("e", ".0e") if isinstance(value, float) and "." not in written else written


def _yaml_with(text: str, values: Mapping[str, Any]) -> str:
    """The text is patched, since loading and dumping it would change tags, anchors and words such as `on`."""
    document = _Nodes(yaml.compose(text, yaml.SafeLoader))
    patches: list[tuple[int, int, str]] = []
    for name, value in values.items():
        holder, key = _find(document.contents(), name, _Nodes.contents)
        start, end = holder[key].span(text)
        patches.append((start, end, as_yaml(value)))
    for start, end, written in sorted(patches, reverse=True):
        text = f"{text[:start]} {written}{text[end:]}"
    return text


class _Nodes:
    """A YAML node, and where the text before its value ends."""

    def __init__(self, node: yaml.Node | None, after_key: int | None = None) -> None:
        self._node, self._after_key = node, after_key

    def contents(self) -> Any:
        if isinstance(self._node, yaml.MappingNode):
            return {str(key.value): _Nodes(value, key.end_mark.index) for key, value in self._node.value}
        return [_Nodes(item) for item in self._node.value] if isinstance(self._node, yaml.SequenceNode) else None

    def span(self, text: str) -> tuple[int, int]:
        """Of the value's own text. An anchor before it stays, so that its aliases follow."""
        assert self._node
        start = self._node.start_mark.index if self._after_key is None else text.index(":", self._after_key) + 1
        if alias := re.compile(r"\s*\*[^\s,\]}]+").match(text, start):
            return alias.span()
        if anchor := re.compile(r"\s*&\S+").match(text, start):
            start = anchor.end()
        last = self._node
        while isinstance(last, yaml.CollectionNode) and not last.flow_style:  # A block runs on into what follows it.
            last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
        return start, max(start, len(text[: last.end_mark.index].rstrip()))


def _find(document: Any, name: str, opened: Any = lambda value: value) -> tuple[Any, Any]:
    """The table or list that holds a dotted name, and its key there. A key may itself have dots."""
    holder, rest = document, name
    while True:
        keys: dict[str, Any] = {}
        if isinstance(holder, Mapping):
            keys = {str(key): key for key in holder}
        elif isinstance(holder, Sequence) and not isinstance(holder, str):
            keys = {str(index): index for index in range(len(holder))}
        if rest in keys:
            return holder, keys[rest]
        if not (outer := next((key for key in keys if rest.startswith(f"{key}.")), None)):
            raise ValueError(f"has no '{name}'. {suggest(rest.partition('.')[0], keys)}".strip())
        holder, rest = opened(holder[keys[outer]]), rest.removeprefix(f"{outer}.")
