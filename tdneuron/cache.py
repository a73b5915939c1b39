"""Where compiled code is kept between processes."""

import functools
import hashlib
import os
import shutil
from pathlib import Path

import platformdirs

MAX_BYTES = 500_000_000


def directory() -> Path:
    """Set the environment variable TDNEURON_CACHE to move it."""
    chosen = os.environ.get("TDNEURON_CACHE")
    # A folder of our own inside the user's, so that clearing it can never remove their files.
    return Path(chosen or platformdirs.user_cache_dir("tdneuron")).expanduser().absolute() / "compiled"


@functools.cache
def source_digest(*parts: str) -> str:
    """A digest of these parts of the package, or of all of it. Compiled code is good only for its own source."""
    package = Path(__file__).parent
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
            path.unlink(missing_ok=True)


def _files() -> list[tuple[float, int, Path]]:
    found = []
    for path in directory().rglob("*"):
        try:
            status = path.stat()
        except FileNotFoundError:  # another process got there first
            continue
        if path.is_file():
            found.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    return found
