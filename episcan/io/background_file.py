"""The file that holds a fitted background, so that the shards of a scan need not each fit it again."""

import os
from pathlib import Path
from typing import Any

from episcan.errors import DataError
from episcan.inference.ancestry import Ancestry
from episcan.inference.background import Background
from episcan.io.bundle import DamagedError, bundle_chunks, parse_bundle
from episcan.io.files import FilePath, whole_file
from episcan.io.text import reading

KIND, FORMAT_VERSION = "background", 1

_ARRAYS = ("sex", "leads", "lead_score", "predictor")


def write_background(background: Background, path: FilePath) -> None:
    arrays = {name: getattr(background, name) for name in _ARRAYS} | vars(background.ancestry)
    header = {"id": background.id, "heritability": background.heritability}
    with whole_file(path) as file:
        file.writelines(bundle_chunks(KIND, FORMAT_VERSION, header, arrays))


def read_background(path: FilePath) -> Background:
    with reading(path):
        content = Path(path).read_bytes()
    try:
        header, stored = parse_bundle(content, os.fspath(path), KIND, FORMAT_VERSION)
    except DamagedError as error:
        raise DataError(f"{error} Write it again with `episcan info`.") from None
    arrays = {name: values.copy() for name, values in stored.items()}
    ancestry = Ancestry(arrays["loadings"], arrays["scores"])
    known: dict[str, Any] = {name: arrays[name] for name in _ARRAYS} | {
        name: header[name] for name in ("id", "heritability")
    }
    return Background(ancestry=ancestry, **known)
