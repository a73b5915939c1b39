"""How rules, models and tasks print: on one line, as the call that made them, with long values cut short.

Two that differ may therefore print alike. What must tell them apart uses `running.descriptions` instead.
"""

from collections.abc import Collection, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np

MOST_ITEMS, MOST_CHARACTERS = 6, 60  # of one value


class Printable:
    """A dataclass that prints only the fields that differ from their defaults, as do its subclasses."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # @dataclass writes a __repr__ for every class that has none of its own, even if it inherits one.
        ours = (vars(each) for each in cls.__mro__ if issubclass(each, Printable))
        cls.__repr__ = next(each["__repr__"] for each in ours if "__repr__" in each)  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return as_call(self, arguments_shown(self))


def as_call(described: Any, arguments: Mapping[str, str]) -> str:
    return f"{type(described).__name__}({', '.join(f'{name}={text}' for name, text in arguments.items())})"


def arguments_shown(described: Any, always: Collection[str] = ()) -> dict[str, str]:
    """The text for each field of a dataclass that differs from its default, or is among `always`."""
    shown = {}
    for each in sorted(fields(described), key=lambda each: each.kw_only is True):
        if each.init and each.repr:
            value = getattr(described, each.name)
            default = each.default if each.default_factory is MISSING else each.default_factory()
            # == fails on arrays, and on units.
            if each.name in always or default is MISSING or repr(value) != repr(default):
                shown[each.name] = brief(value)
    return shown


def brief(value: Any) -> str:
    """The value's repr if that is short, and otherwise its beginning or its size."""
    if isinstance(value, Printable):
        return repr(value)
    if is_dataclass(value) and not isinstance(value, type):
        return as_call(value, arguments_shown(value, [each.name for each in fields(value)]))
    if isinstance(value, Mapping):
        items = [f"{key!r}: {brief(each)}" for key, each in list(value.items())[:MOST_ITEMS]]
        return "{" + ", ".join(items + ["…"] * (len(value) > MOST_ITEMS)) + "}"
    if isinstance(value, np.ndarray) and value.size > MOST_ITEMS:
        return f"<{' × '.join(f'{length:,}' for length in value.shape)} values>"
    if isinstance(value, np.ndarray | np.generic) and not hasattr(value, "dim"):  # a quantity keeps its unit
        value = value.tolist()
    if isinstance(value, tuple | list):
        return _brief_sequence(value)
    if isinstance(value, str):
        return repr(_cut("; ".join(" ".join(line.split()) for line in value.splitlines() if line.strip())))
    return _cut(" ".join(repr(value).split()))


def _brief_sequence(values: Any) -> str:
    if len(values) <= MOST_ITEMS and len(text := repr(values)) <= MOST_CHARACTERS and "\n" not in text:
        return text
    if all(isinstance(each, int | float) for each in values):
        return f"<{len(values):,} values: {values[0]:g}, …, {values[-1]:g}>"
    return f"<{len(values):,} rows>"


def _cut(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"
