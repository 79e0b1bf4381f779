"""FILE.json: how the result in FILE was made."""

import hashlib
import json
import math
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_origin

from episcan.errors import DataError
from episcan.io.files import FilePath
from episcan.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Provenance:
    episcan_version: str = __version__
    command: str = ""
    """As a shell would take it."""
    seed: int | None = None
    input_checksums: dict[str, str] = field(default_factory=dict)
    """SHA-256 of each input file, by path."""
    dropped_samples: dict[str, int] = field(default_factory=dict)
    dropped_snps: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    result_checksum: str = ""
    """SHA-256 of the result file, filled in as it is written."""
    details: dict[str, Any] = field(default_factory=dict)
    """The command's own entries, such as the number of tests and the threshold; in the file they follow the rest."""

    def to_json(self) -> str:
        record = {"format_version": FORMAT_VERSION, **vars(self)}
        details = record.pop("details")
        if taken := record.keys() & details.keys():
            raise ValueError(f"These names are reserved in a provenance record: {sorted(taken)}")
        return json.dumps(_plain(record | details), indent=2) + "\n"

    def describes(self, result: FilePath) -> bool:
        """Whether the file `result` is the one that this record was written with, unchanged."""
        return Path(result).is_file() and file_checksum(result) == self.result_checksum


def provenance_path(result: FilePath) -> str:
    return os.fspath(result) + ".json"


def file_checksum(path: FilePath) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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


def _plain(value: Any) -> Any:
    """`value` in strict JSON's types, which include neither NumPy's nor NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value
