"""YAML as people write it in sweep files, as plain data of a bounded size."""

import re
from typing import Any

import yaml

from tui_hpt.errors import InputError

MAX_LENGTH = 200_000
MAX_EXPANDED = 1_000_000
MAX_DEPTH = 40
_NODE_LENGTH = 10
"""What each value counts for besides its own characters."""
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """It reads `1e-4` as a number, as W&B does, and leaves dates as text."""


_Loader.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789"))
_Loader.add_constructor(f"{_TAG}timestamp", yaml.SafeLoader.yaml_constructors[f"{_TAG}str"])


def read_yaml(text: str, origin: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise InputError(f"{origin}: a sweep file may be up to {MAX_LENGTH:,} characters long")
    try:
        loader = _Loader(text)
        if not (root := loader.get_single_node()):
            return None
        _prepare(root, origin)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        reason = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{origin}: is not valid YAML: {place}{reason}") from None
    except RecursionError:
        raise _too_deep(origin) from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError) as error:  # PyYAML lets these out for a value that defies its tag.
        raise InputError(f"{origin}: is not valid YAML: {str(error).splitlines()[0][:200]}") from None


def _prepare(root: yaml.Node, origin: str) -> None:
    """Refuse a file that its aliases make huge or endless, and make every key text, such as `on` and `1`."""
    waiting, length = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        length += _NODE_LENGTH + len(node.value)
        if length > MAX_EXPANDED:
            raise InputError(f"{origin}: its aliases expand to more than {MAX_EXPANDED:,} characters")
        if depth > MAX_DEPTH:
            raise _too_deep(origin)
        if isinstance(node, yaml.SequenceNode):
            waiting += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
                    key.tag = f"{_TAG}str"
                waiting += [(key, depth + 1), (value, depth + 1)]


def _too_deep(origin: str) -> InputError:
    return InputError(f"{origin}: is nested more than {MAX_DEPTH} deep, or has an alias that holds itself")
