"""How a result was made: the content of FILE.json."""

import hashlib
import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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

    def describes(self, result: str | os.PathLike[str]) -> bool:
        """Whether the file `result` is the one that this record was written with, unchanged."""
        return Path(result).is_file() and file_checksum(result) == self.result_checksum


def file_checksum(path: str | os.PathLike[str]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
