"""Reads FILE.json, which says how the result in FILE was made."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, get_origin

from episcan.data.provenance import FORMAT_VERSION, Provenance
from episcan.errors import DataError, UsageError
from episcan.io.files import FilePath
from episcan.version import __version__


def provenance_path(result: FilePath) -> str:
    return os.fspath(result) + ".json"


def read_provenance(result: FilePath) -> Provenance | None:
    """The record beside the file `result`, if there is one. `describes` tells whether the two belong together."""
    path = Path(provenance_path(result))
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(_damaged(result, str(error))) from None
    version = record.pop("format_version", None) if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise DataError(_damaged(result, "it has no format_version"))
    if version > FORMAT_VERSION:
        raise DataError(
            f"{path} has format version {version}, and episcan {__version__} reads up to {FORMAT_VERSION}. "
            "Upgrade episcan."
        )
    common = {}
    for entry in fields(Provenance):
        if entry.name != "details":
            common[entry.name] = record.pop(entry.name, None)
            kind: Any = entry.type if entry.name == "seed" else get_origin(entry.type) or entry.type
            if not isinstance(common[entry.name], kind):
                raise DataError(_damaged(result, f"{entry.name} is absent or of the wrong type"))
    return Provenance(**common, details=record)


def _damaged(result: FilePath, cause: str) -> str:
    path = provenance_path(result)
    return f"{path} is damaged or was not written by episcan ({cause}). Delete it, or make {result} again."


def refuse_unrelated_record(result: FilePath) -> None:
    """Stop before the record of `result` replaces a file of the same name that episcan did not write."""
    path, opening = Path(provenance_path(result)), b'{\n  "format_version"'
    content = path.read_bytes() if path.is_file() else b""
    if not opening.startswith(content[: len(opening)]) and b'"episcan_version"' not in content:
        raise UsageError(
            f"Writing {result} would overwrite {path}, which episcan did not write. Move it, or choose another name."
        )
