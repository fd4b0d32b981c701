"""The conditions of `[when]`, parsed as data and never evaluated as code."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tui_hpt.config.priors import unquote
from tui_hpt.errors import suggest

MAX_LENGTH = 2000
_USAGE = """Write comparisons such as "optimizer == 'sgd'" or "depth in [2, 3]", joined by and, or and not"""
_OPERATORS: dict[type[ast.cmpop], str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_WORDS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class Comparison:
    name: str
    operator: str
    values: tuple[Any, ...]
    """One, unless the operator is `in` or `not in`."""

    def truth(self, params: Mapping[str, Any]) -> bool | None:
        """None where the name is inactive. That makes neither the comparison nor its negation hold."""
        if self.name not in params:
            return None
        value = params[self.name]
        if self.operator in ORDERINGS:
            return isinstance(value, int | float) and ORDERINGS[self.operator](value, self.values[0])
        return (value in self.values) == (self.operator in ("==", "in"))

    def comparisons(self) -> Iterator[Comparison]:
        yield self


@dataclass(frozen=True)
class Combination:
    operator: str
    """and, or or not."""
    parts: tuple[Condition, ...]

    def truth(self, params: Mapping[str, Any]) -> bool | None:
        truths = [part.truth(params) for part in self.parts]
        if self.operator == "not":
            return None if truths[0] is None else not truths[0]
        decisive = self.operator == "or"
        if decisive in truths:
            return decisive
        return None if None in truths else not decisive

    def comparisons(self) -> Iterator[Comparison]:
        for part in self.parts:
            yield from part.comparisons()


Condition = Comparison | Combination


def parse_condition(text: str, names: Collection[str]) -> Condition:
    """`names` are the hyperparameters that it may speak of."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a condition may be up to {MAX_LENGTH:,} characters long")
    return _Parser(names).parse(" ".join(text.split("\n")).strip())


class _Parser:
    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._aliases = {f"_{index}_": name for index, name in enumerate(sorted(names, key=len, reverse=True))}

    def parse(self, text: str) -> Condition:
        try:
            return self._condition(ast.parse(self._with_aliases(text), mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"cannot read this condition. {_USAGE}") from None

    def _with_aliases(self, text: str) -> str:
        """Names such as `use-bn` or `lambda` are no names to Python's parser."""
        by_name = {name: alias for alias, name in self._aliases.items()}
        names = "|".join(map(re.escape, by_name)) or "(?!)"
        quoted_or_name = rf"""'[^']*'|"[^"]*"|(?<![\w.])(?:{names})(?![\w.])"""
        return re.sub(quoted_or_name, lambda found: by_name.get(found[0], found[0]), text)

    def _condition(self, node: ast.expr) -> Condition:
        match node:
            case ast.BoolOp(op=joint, values=parts):
                return Combination("and" if isinstance(joint, ast.And) else "or", tuple(map(self._condition, parts)))
            case ast.UnaryOp(op=ast.Not(), operand=part):
                return Combination("not", (self._condition(part),))
            case ast.Compare(left=first, ops=operators, comparators=others):
                links = zip([first, *others], operators, others, strict=False)
                return Combination("and", tuple(self._comparison(*link) for link in links))
        return Comparison(self._name(node), "==", (True,))

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Comparison:
        if not (symbol := _OPERATORS.get(type(sign))):
            raise SyntaxError
        if self._is_name(right) and not self._is_name(left) and symbol in _MIRRORED:
            left, symbol, right = right, _MIRRORED[symbol], left
        name, value = self._name(left), self._value(right)
        if symbol in ORDERINGS and (not isinstance(value, int | float) or isinstance(value, bool)):
            raise ValueError(f"{symbol} needs a number, not {value!r}")
        if symbol.endswith("in") and not isinstance(value, list):
            raise ValueError(f"{symbol} needs a list, such as [{value!r}]")
        return Comparison(name, symbol, tuple(value) if symbol.endswith("in") else (value,))

    def _is_name(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._aliases

    def _name(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and self._is_name(node):
            return self._aliases[node.id]
        if not isinstance(node, ast.Name | ast.Attribute):
            raise SyntaxError
        word = ast.unparse(node)
        raise ValueError(f"'{word}' is not under [params]. {suggest(word, self._names)}".strip())

    def _value(self, node: ast.expr) -> Any:
        """A bare word is text, as it is in `choices`."""
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return [self._value(item) for item in node.elts]
        if self._is_name(node):
            raise ValueError(f"'{self._name(node)}' is a hyperparameter. Compare with a value, and quote text")
        if isinstance(node, ast.Name):
            return _WORDS.get(node.id, node.id)
        try:
            return unquote(ast.literal_eval(node))
        except (ValueError, TypeError):
            raise SyntaxError from None
