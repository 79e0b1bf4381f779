"""Which files a DATA argument stands for. Light enough for the command line to import."""

import os
from pathlib import Path

from episcan.io.files import FilePath

_PLINK_SUFFIXES = (".bed", ".bim", ".fam")


def traw_fam(data: FilePath) -> str | None:
    """The .fam beside a .traw, which has no phenotype of its own."""
    name = os.fspath(data).removesuffix(".gz")
    fam = name.removesuffix(".traw") + ".fam"
    return fam if name.endswith(".traw") and Path(fam).is_file() else None


def plink_files(data: FilePath) -> list[str] | None:
    """The .bed, .bim and .fam of a PLINK prefix or of any one of the three; None if `data` is a table."""
    name = os.fspath(data)
    prefix = name[:-4] if name.endswith(_PLINK_SUFFIXES) else name
    files = [prefix + suffix for suffix in _PLINK_SUFFIXES]
    if prefix != name:
        return files
    is_table = name == "-" or (Path(name).exists() and not Path(name).is_dir())
    return None if is_table or not any(Path(file).exists() for file in files) else files
