"""W&B's macros for a member's values, such as `${args}`, which stay in `code.command` until a member starts."""

import json
from collections.abc import Callable, Mapping
from typing import Any

JSON_FILE = "${args_json_file}"
_FORMS = {
    "${args}": ["--{name}={value}"],
    "${args_no_boolean_flags}": ["--{name}={value}"],
    "${args_no_equals}": ["--{name}", "{value}"],
    "${args_no_hyphens}": ["{name}={value}"],
    "${args_append_hydra}": ["+{name}={value}"],
    "${args_override_hydra}": ["++{name}={value}"],
}
VALUE_MACROS = (*_FORMS, "${args_json}", JSON_FILE)


def expanded(macro: str, values: Mapping[str, Any], json_file: Callable[[str], str]) -> list[str]:
    """Values are written as Python prints them, as W&B's agent does. `json_file` stores a text and gives its path."""
    if macro not in _FORMS:
        text = json.dumps(values)
        return [json_file(text) if macro == JSON_FILE else text]
    words = []
    for name, value in values.items():
        if macro != "${args_no_boolean_flags}" or not isinstance(value, bool):
            words += [form.format(name=name, value=value) for form in _FORMS[macro]]
        elif value:
            words.append(f"--{name}")
    return words
