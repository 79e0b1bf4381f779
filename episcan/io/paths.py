"""Which files a DATA argument stands for. Light enough for the command line to import."""

import os
from pathlib import Path

_PLINK_SUFFIXES = (".bed", ".bim", ".fam")


def plink_files(data: str | os.PathLike[str]) -> list[str] | None:
    """The .bed, .bim and .fam of a PLINK prefix or of any one of the three; None if `data` is a table."""
    name = os.fspath(data)
    prefix = name[:-4] if name.endswith(_PLINK_SUFFIXES) else name
    files = [prefix + suffix for suffix in _PLINK_SUFFIXES]
    if prefix != name:
        return files
    is_table = name == "-" or (Path(name).exists() and not Path(name).is_dir())
    return None if is_table or not any(Path(file).exists() for file in files) else files
