"""What the running command was given: the files, their contents, and the options that shape its results."""

import hashlib
import json
import shlex
import uuid
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from tdneuron.io.files import checksum

NO_EFFECT_ON_RESULTS = ("out", "as_json", "workers", "scheduler")


def described() -> dict[str, Any]:
    """The command as one would type it, each file's SHA-256, and every option's value. Files are read once."""
    context = click.get_current_context()
    if __name__ not in context.meta:
        context.meta[__name__] = _describe(context)
    return context.meta[__name__]


def digest() -> str:
    """The same for the same inputs, however the options were ordered and whether or not defaults were typed."""
    identity = [described()["files"], described()["options"]]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]


def _describe(context: click.Context) -> dict[str, Any]:
    words, options = ["tdneuron", str(context.command.name)], {}
    files: dict[str, str] = {}
    for parameter in context.command.params:
        name = str(parameter.name)
        if name in NO_EFFECT_ON_RESULTS:
            continue
        given = context.params[name]
        values = given if isinstance(given, tuple) else (given,)
        named = [path for path in values if isinstance(path, Path)]
        named += _listed_in(given) if name == "sessions" and given else []
        paths = [file for path in named for file in _files_in(path)]
        files |= {_plain(path): _contents(path) for path in paths}
        options[parameter.opts[0].lstrip("-")] = _plain(given)
        if given is not None and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            words += [word for value in values for word in _words(parameter, value)]
    return {"command": shlex.join(words), "files": files, "options": options}


def _words(parameter: click.Parameter, value: Any) -> list[str]:
    if not isinstance(parameter, click.Option):
        return [str(_plain(value))]
    if parameter.is_flag:
        return (parameter.opts if value else parameter.secondary_opts)[:1]
    return [parameter.opts[0], *(_plain(value) if isinstance(value, tuple) else [str(_plain(value))])]


def _listed_in(sessions: Path) -> list[Path]:
    from tdneuron.lab.fitting.sessions import listed_sessions

    rows = [each for own in listed_sessions(sessions).values() for each in own]
    return [path for each in rows for path in (each.events, each.recording) if path]


def _files_in(path: Path) -> list[Path]:
    return sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]


def _contents(path: Path) -> str:
    """Reading a pipe would use it up, so its contents count as unlike any others."""
    return checksum(path) if path.is_file() else f"unknown-{uuid.uuid4().hex}"


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, int | float | None) else click.format_filename(str(value))
