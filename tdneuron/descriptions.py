"""Rules and models as JSON, so that a saved result says how it was made and needs no pickle."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

import tdneuron
from tdneuron.errors import InputError


def to_json(description: Any) -> str:
    return json.dumps(description, default=_plain, ensure_ascii=False)


def from_json(text: str) -> Any:
    return json.loads(text, object_hook=_rebuilt)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {"type": type(value).__name__} | {
            each.name: getattr(value, each.name) for each in fields(value)
        }
    if hasattr(value, "dim"):  # a Brian2 quantity, in SI units
        return {"type": "Quantity", "value": np.asarray(value).tolist(), "dimensions": value.dim._dims}
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


def _rebuilt(plain: dict[str, Any]) -> Any:
    kind = plain.get("type")
    if not isinstance(kind, str):
        return plain
    arguments = {name: value for name, value in plain.items() if name != "type"}
    if kind == "Quantity":
        from brian2.units.fundamentalunits import Quantity, get_or_create_dimension

        return Quantity(arguments["value"], dim=get_or_create_dimension(arguments["dimensions"]))
    made_by = getattr(tdneuron, kind, None)
    if not (isinstance(made_by, type) and is_dataclass(made_by)):
        raise InputError(
            f"This result was made with {kind}, which is not part of tdneuron. Pass it yourself."
        )
    return made_by(**arguments)
