"""Builds the wheel (PEP 517) with the standard library alone, so that installing needs no package index."""

from __future__ import annotations

import base64
import hashlib
import io
import tarfile
import zipfile
from pathlib import Path

VERSION = "0.2.0"
_STEM = f"peerd-{VERSION}"
_METADATA = f"""Metadata-Version: 2.1
Name: peerd
Version: {VERSION}
Summary: Messages, values, requests, files and streams between nearby machines, through peerd
License: MIT
Requires-Python: >=3.9
""".encode()


def _sources() -> dict[str, bytes]:
    paths = [*Path("peerd").glob("*.py"), Path("peerd/py.typed")]
    return {str(path): path.read_bytes() for path in sorted(paths)}


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    files = _sources()
    files[f"{_STEM}.dist-info/METADATA"] = _METADATA
    files[f"{_STEM}.dist-info/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = ""
    for path, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={digest},{len(content)}\n"
    files[f"{_STEM}.dist-info/RECORD"] = f"{record}{_STEM}.dist-info/RECORD,,\n".encode()
    name = f"{_STEM}-py3-none-any.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    files = _sources() | {name: Path(name).read_bytes() for name in ["pyproject.toml", "build_backend.py"]}
    with tarfile.open(Path(sdist_directory, f"{_STEM}.tar.gz"), "w:gz") as archive:
        for path, content in (files | {"PKG-INFO": _METADATA}).items():
            entry = tarfile.TarInfo(f"{_STEM}/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return f"{_STEM}.tar.gz"
