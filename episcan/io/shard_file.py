"""The file that one shard of a run writes, and that `merge` reads."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from xopen import xopen

from episcan.engine.job import Part, Shard
from episcan.errors import DataError
from episcan.io import checkpoint
from episcan.io.bundle import DamagedError, bundle_chunks, bundle_kind, parse_bundle
from episcan.io.files import FilePath
from episcan.io.text import reading
from episcan.wording import option

KIND, FORMAT_VERSION = "shard", 2


def part_chunks(part: Part) -> Iterator[bytes]:
    header = {"command": part.command, "shard": asdict(part.shard), "analysis": part.analysis, "record": part.record}
    return bundle_chunks(KIND, FORMAT_VERSION, header, part.arrays)


def read_part(path: FilePath) -> Part:
    name = os.fspath(path)
    with reading(path), Path(path).open("rb") as file:
        content = xopen(file, "rb", threads=0).read()
    if bundle_kind(content) == checkpoint.KIND:
        raise DataError(f"{name} is the checkpoint of a run that has not finished. Repeat that run's command.")
    try:
        header, arrays = parse_bundle(content, name, KIND, FORMAT_VERSION)
    except DamagedError as error:
        raise DataError(f"{error} Give what a run with {option('shard')} wrote, or run that shard again.") from None
    return Part(header["command"], Shard(**header["shard"]), header["analysis"], arrays, header["record"])
