"""Files that are no table of genotypes, though nothing in their names sent them to another reader."""

import re
import shlex
from pathlib import Path

from episcan.errors import DataError

_PED_START = rb"(?:\S+[ \t]+){6}(?:0[ \t]+)*(?:[ACGT][ \t]+[ACGT]\s+){2}"


def refuse_oxford_text(file: str) -> None:
    """Refuse a .gen file, or the prefix of one."""
    prefix = file.removesuffix(".gz").removesuffix(".gen")
    if file.endswith((".gen", ".gen.gz")) or (not Path(file).exists() and Path(f"{file}.gen").exists()):
        gen = file if prefix != file else f"{file}.gen"
        command = "plink2 --gen {} ref-first --sample {} --make-pgen --out study"
        command = command.format(shlex.quote(gen), shlex.quote(prefix + ".sample"))
        raise DataError(f"{gen} is an Oxford .gen file, which episcan does not read. Convert it: {command}")


def refuse_by_content(file: str, start: bytes) -> None:
    if start[16:20] == b"bgen" and b"\0" in start:
        raise DataError(f"{file} is a BGEN file. Give it as an uncompressed file whose name ends in .bgen.")
    if re.match(_PED_START, start):
        raise DataError(f"{file} is a PLINK .ped file. Give it a name that ends in .ped, beside its .map.")
    if start.startswith((b"snp1\tchr1\tpos1\t", b"rule\tsnps\t")):
        raise DataError(f"{file} holds results, not genotypes. Give RESULTS first and then DATA.")
    if start.startswith(b"\x6c\x1b"):
        raise DataError(f"{file} is a binary PLINK file. Give the prefix of an uncompressed .bed or .pgen fileset.")
    if re.match(rb'"?Gene"?,"?Non-unique Gene name', start):
        raise DataError(f"{file} lists the loci of a pan-genome. Give gene_presence_absence.Rtab from the same folder.")
