"""Small C libraries that a test loads into a program."""

import functools
import subprocess
import tempfile
from pathlib import Path

from . import sandbox


@functools.cache
def compiled(source: str) -> Path:
    """The library lasts for the whole run."""
    library = Path(tempfile.mkdtemp(dir=sandbox.SCRATCH), "preload.so")
    library.parent.chmod(0o755)
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-o", library, "-"], input=source.encode(), check=True)
    return library
