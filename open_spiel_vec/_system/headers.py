"""Identifies the installed OpenSpiel headers. The build runs this file as a script."""

import functools
import hashlib
import importlib.metadata
import importlib.util
import sys
from pathlib import Path


def directory() -> Path:
    found = importlib.util.find_spec("open_spiel")
    if found is None or not found.submodule_search_locations:
        raise ModuleNotFoundError("open_spiel is not installed")
    return Path(next(iter(found.submodule_search_locations)))


@functools.cache
def version() -> str:
    try:
        return importlib.metadata.version("open_spiel")
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def fingerprint() -> str:
    """Changes whenever the layout or virtual methods of the classes that the bridge uses may."""
    digest = hashlib.sha256()
    for header in sorted([*directory().glob("*.h"), *directory().glob("games/chess/*.h")]):
        digest.update(header.read_bytes())
    return f"{version()}-{digest.hexdigest()[:16]}"


if __name__ == "__main__":
    print(directory().as_posix() if sys.argv[1] == "directory" else fingerprint())
