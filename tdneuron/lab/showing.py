"""The reprs of descriptions whose fields may be long."""

from dataclasses import fields
from typing import Any

MOST_SHOWN = 6  # values in one field


def short_repr(described: Any) -> str:
    """A dataclass's repr, in which a long tuple is only counted."""
    shown = {
        name: f"<{len(value):,} values>"
        if isinstance(value, tuple) and len(value) > MOST_SHOWN
        else repr(value)
        for name, value in _given(described).items()
    }
    return _call(described, shown)


def full_repr(described: Any) -> str:
    """With every value, for the record in a result and for telling checkpoints apart."""
    return _call(described, {name: repr(value) for name, value in _given(described).items()})


def _given(described: Any) -> dict[str, Any]:
    return {each.name: getattr(described, each.name) for each in fields(described) if each.repr}


def _call(described: Any, shown: dict[str, str]) -> str:
    return f"{type(described).__qualname__}({', '.join(f'{name}={text}' for name, text in shown.items())})"
