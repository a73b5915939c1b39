"""Where compiled code is kept between processes."""

import atexit
import functools
import hashlib
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_BYTES = 500_000_000


def directory() -> Path:
    """Set the environment variable TDNEURON_CACHE to move it."""
    chosen = os.environ.get("TDNEURON_CACHE")
    # A folder of our own inside the user's, so that clearing it can never remove their files.
    return Path(os.path.expanduser(chosen or platformdirs.user_cache_dir("tdneuron")), "compiled").absolute()


def writable(*parts: str) -> Path:
    """A folder for compiled code: in the cache, or if that cannot be written, one that ends with this process.

    It raises OSError only if there is no temporary folder either.
    """
    folder = directory().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"0")  # a full disk may still take an empty file
    except OSError:
        folder = Path(_temporary().name, *parts)
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def lasts() -> bool:
    """Whether what is compiled now will be there for the next process."""
    with suppress(OSError):
        return writable().is_relative_to(directory())
    return False


@functools.cache
def _temporary() -> "tempfile.TemporaryDirectory[str]":
    folder = tempfile.TemporaryDirectory(prefix="tdneuron-", ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    return folder


@functools.cache
def machine_digest() -> str:
    """A cluster's nodes may share a cache, but not a processor."""
    from numpy._core._multiarray_umath import __cpu_features__

    return hashlib.sha256(repr((sys.platform, __cpu_features__)).encode()).hexdigest()[:16]


@functools.cache
def source_digest(*parts: str) -> str:
    """A digest of these parts of the package, or of all of it. Compiled code is good only for its own source."""
    package = Path(__file__).parent.parent
    paths = sorted(package.rglob("*.py"))
    chosen = (path for path in paths if not parts or path.relative_to(package).parts[0] in parts)
    return hashlib.sha256(b"".join(path.read_bytes() for path in chosen)).hexdigest()[:16]


def size() -> int:
    return sum(n_bytes for _, n_bytes, _ in _files())


def clear() -> None:
    shutil.rmtree(directory(), ignore_errors=True)


def trim() -> None:
    """Remove the files that have gone unused longest, until the rest fit. They are compiled again on demand."""
    kept = 0
    for _, n_bytes, path in sorted(_files(), reverse=True):
        kept += n_bytes
        if kept > MAX_BYTES:
            with suppress(OSError):  # it is gone already, or is another user's
                path.unlink()


def _files() -> list[tuple[float, int, Path]]:
    found = []
    for path in directory().rglob("*"):
        try:
            status = path.stat()
        except OSError:  # another process got there first
            continue
        if path.is_file():
            found.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    return found
