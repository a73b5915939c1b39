"""Running a cached C++ standalone binary, which takes its sizes, values and duration from a file.

`standalone_build.py` makes the binary and its manifest, and holds the other end of the file format.
"""

import hashlib
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache as remembered
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from tdneuron import cache
from tdneuron.errors import TDNeuronError


def has_make() -> bool:
    return shutil.which("nmake" if os.name == "nt" else "make") is not None


def is_built(design: Any) -> bool:
    return all(path.exists() for path in _paths(design))


def execute(
    design: Any, sizes: dict[str, int], values: dict[str, Any], seconds: float, seed: int
) -> dict[str, Any]:
    binary, manifest_path = _paths(design)
    if not is_built(design):
        _build(design, list(sizes), binary, manifest_path)
    manifest = json.loads(manifest_path.read_text())
    if unknown := values.keys() - manifest["inputs"].keys():
        raise KeyError(f"The circuit has no variable {', '.join(unknown)}.")

    with tempfile.TemporaryDirectory(prefix="tdneuron-") as folder:
        inputs, outputs = Path(folder, "inputs"), Path(folder, "outputs")
        with inputs.open("wb") as file:
            file.write(np.array([seed, *(sizes[name] for name in manifest["sizes"])], np.int64).data)
            file.write(np.array([seconds]).data)
            for key, dtype in manifest["inputs"].items():
                array = np.ascontiguousarray(values.get(key, ()), dtype).ravel()
                file.write(np.array([len(array)], np.int64).data)
                file.write(array.data)
        finished = subprocess.run([binary], cwd=folder, capture_output=True, text=True, check=False)
        if finished.returncode == -signal.SIGINT:
            raise KeyboardInterrupt
        if finished.returncode:
            cause = finished.stderr or "It may have been killed for want of memory."
            raise TDNeuronError(f"The compiled circuit stopped with code {finished.returncode}. {cause}")
        with outputs.open("rb") as file:
            return {
                key: np.fromfile(file, dtype, np.fromfile(file, np.int64, 1)[0])
                for key, dtype in manifest["outputs"].items()
            }


def _paths(design: Any) -> tuple[Path, Path]:
    name = hashlib.sha256((_toolchain() + repr(design)).encode()).hexdigest()[:24]
    folder = cache.directory() / "standalone"
    return folder / f"{name}.exe", folder / f"{name}.json"


@remembered
def _toolchain() -> str:
    """All else that a binary depends on. A cluster's nodes may share a cache, but not a processor."""
    from numpy._core._multiarray_umath import __cpu_features__

    sources = cache.source_digest("circuit", "greedy.py")
    return repr((sources, metadata.version("brian2"), sys.platform, __cpu_features__))


def _build(design: Any, resizable: list[str], binary: Path, manifest: Path) -> None:
    from filelock import FileLock

    binary.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(binary.with_suffix(".lock")), tempfile.TemporaryDirectory(prefix="tdneuron-") as folder:
        if is_built(design):  # by another process, while this one waited
            return
        # In a process of its own, because Brian2's device, preferences and working directory are global.
        finished = subprocess.run(
            [sys.executable, "-m", "tdneuron.circuit.standalone_build"],
            input=pickle.dumps((design, resizable, binary, manifest)),
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            capture_output=True,
            check=False,
        )
        if finished.returncode:
            raise TDNeuronError(
                'The circuit did not compile; backend="numpy" needs no compiler. The build ended:\n'
                + finished.stderr.decode(errors="replace")[-2000:]
            )
    cache.trim()
