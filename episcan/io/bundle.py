"""The container of shards and checkpoints: some JSON and some arrays, which are read back exactly or not at all.

Line 1 is "episcan KIND VERSION", and line 2 is JSON that lists the arrays. Their bytes follow, text as a JSON list,
and last comes the CRC-32 of all before it.
"""

import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.errors import DataError

Arrays = dict[str, NDArray[Any]]

_FIRST_LINE = re.compile(rb"episcan ([a-z]+) (\d{1,9})\n")
_TEXT = "text"


class DamagedError(DataError):
    """A file is no bundle of the kind wanted, or is cut short or altered."""


class ForeignFileError(DamagedError):
    """A file does not even start as a bundle of the kind wanted does, so it may be anyone's."""


def bundle_chunks(kind: str, version: int, header: dict[str, Any], arrays: Arrays) -> Iterator[bytes]:
    texts = {name: json.dumps(values.tolist()).encode() for name, values in arrays.items() if values.dtype == object}
    bodies = [texts.get(name) or values.tobytes() for name, values in arrays.items()]
    listing = [
        (name, _TEXT if name in texts else values.dtype.str, values.shape, len(body))
        for (name, values), body in zip(arrays.items(), bodies, strict=True)
    ]
    checksum = 0
    for chunk in (f"episcan {kind} {version}\n{json.dumps(header | {'arrays': listing})}\n".encode(), *bodies):
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    yield checksum.to_bytes(4)


def bundle_kind(content: bytes) -> str | None:
    return match[1].decode() if (match := _FIRST_LINE.match(content)) else None


def parse_bundle(content: bytes, name: str, kind: str, version: int) -> tuple[dict[str, Any], Arrays]:
    """The header and the read-only arrays of the file `name`."""
    match = _FIRST_LINE.match(content)
    if not (opening := f"episcan {kind} ".encode()).startswith(content[: len(opening)]):
        raise ForeignFileError(f"{name} is no episcan {kind}.")
    if not match:
        raise DamagedError(f"{name} is {'cut short or damaged' if content else 'empty'}.")
    if int(match[2]) > version:
        raise DataError(f"{name} has {kind} format {int(match[2])}, from a later episcan. Upgrade episcan.")
    view = memoryview(content)
    if zlib.crc32(view[:-4]).to_bytes(4) != view[-4:]:
        raise DamagedError(f"{name} is cut short or damaged.")
    start = content.index(b"\n", match.end()) + 1
    header, arrays = json.loads(content[match.end() : start]), {}
    for key, dtype, shape, size in header.pop("arrays"):
        body, start = view[start : start + size], start + size
        values = np.array(json.loads(bytes(body)), object) if dtype == _TEXT else np.frombuffer(body, dtype)
        arrays[key] = values.reshape(shape)
    return header, arrays
