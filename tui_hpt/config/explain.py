"""Turn pydantic's errors into sentences that say what is wrong and what would be right."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tui_hpt.config.base import Refusal
from tui_hpt.errors import suggest


def explain(error: ErrorDetails) -> str:
    context, value = error.get("ctx", {}), error["input"]
    match error["type"]:
        case "value_error":
            return str(context["error"])
        case "literal_error":
            return f"cannot be {_shown(value)}. {suggest(str(value), _quoted(context['expected']))}"
        case "union_tag_invalid":
            return f"unknown method '{context['tag']}'. {suggest(context['tag'], _quoted(context['expected_tags']))}"
        case "missing" | "union_tag_not_found":
            return "is missing"
        case "model_type" | "model_attributes_type" | "dict_type":
            return f"should be a table, not {_shown(value)}"
    return f"{re.sub(r'^[A-Z][a-z]+ (?=should)', '', error['msg'].partition(', unable to')[0])}, not {_shown(value)}"


def problems(error: ValidationError, root: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """Each fault's dotted key and its reason."""
    for detail in error.errors():
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Refusal) and not cause.key.startswith("."):
            yield cause.key, str(cause)
            continue
        model, path = root, []
        parts = iter(detail["loc"])
        for part in parts:
            path.append(str(part))
            field = model.model_fields.get(str(part))
            if field and (inner := list(_models(field.annotation))):
                tag = next(parts, None) if field.discriminator else None
                model = next((one for one in inner if tag and one.model_fields["name"].default == tag), inner[0])
        if isinstance(cause, Refusal):
            path.append(cause.key[1:])
        elif detail["type"].startswith("union_tag"):
            path.append("name")
        reason = _unknown(path[-1], model, root) if detail["type"] == "extra_forbidden" else explain(detail)
        yield ".".join(path), reason


def _unknown(name: str, model: type[BaseModel], root: type[BaseModel]) -> str:
    if name in root.model_fields:
        return "unknown key here. It belongs at the top of the file, above the first table"
    for table, field in root.model_fields.items():
        if not field.discriminator and any(name in other.model_fields for other in _models(field.annotation)):
            return f"unknown key here. Did you mean '{table}.{name}'?"
    return f"unknown key. {suggest(name, model.model_fields)}"


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models(inner)


def _quoted(text: str) -> list[str]:
    return re.findall(r"'([^']*)'", text)


def _shown(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"
