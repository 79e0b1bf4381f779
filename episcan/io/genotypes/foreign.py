"""Genotype formats that episcan does not read, and the PLINK command that converts each."""

import re
import shlex
from pathlib import Path

from episcan.errors import DataError

# By suffix: the format, and the start of the command.
_FORMATS = {
    "vcf": ("a VCF file", "plink --vcf {file}"),
    "bcf": ("a BCF file", "plink2 --bcf {file}"),
    "pgen": ("a PLINK 2 fileset", "plink2 --pfile {prefix}"),
    "bgen": ("a BGEN file", "plink2 --bgen {file} ref-first --sample {prefix}.sample"),
    "gen": ("an Oxford .gen file", "plink --data {prefix}"),
    "ped": ("a PLINK text fileset", "plink --file {prefix}"),
    "tped": ("a transposed PLINK text fileset", "plink --tfile {prefix}"),
}
_COMPANIONS = {"pvar": "pgen", "psam": "pgen", "map": "ped", "tfam": "tped"}
_STARTS = {
    "vcf": rb"##fileformat=VCF|#CHROM\tPOS\tID\tREF",
    "bcf": rb"BCF[\x02\x04]",
    "bgen": rb"(?s:.{16})bgen",
    "ped": rb"(?:\S+[ \t]+){6}(?:0[ \t]+)*(?:[ACGT][ \t]+[ACGT]\s+){2}",
}
_NAME = re.compile(r"(.*?)\.(\w+)(?:\.b?gz|\.zst)?", re.DOTALL)


def refuse_by_name(file: str) -> None:
    """Refuse a file, or the prefix of a fileset, whose name shows a foreign format."""
    if match := _NAME.fullmatch(file):
        suffix = _COMPANIONS.get(match[2].lower(), match[2].lower())
        if suffix in _FORMATS:
            raise _refusal(suffix, file, match[1])
    if not Path(file).exists():
        for suffix in _FORMATS:
            if Path(f"{file}.{suffix}").exists():
                raise _refusal(suffix, f"{file}.{suffix}", file)


def refuse_by_content(file: str, start: bytes) -> None:
    for suffix, pattern in _STARTS.items():
        if re.match(pattern, start) and (suffix != "bgen" or b"\0" in start):
            raise _refusal(suffix, "FILE" if file == "standard input" else file, "PREFIX", file)
    if start.startswith((b"snp1\tchr1\tpos1\t", b"rule\tsnps\t")):
        raise DataError(f"{file} holds results, not genotypes. Give RESULTS first and then DATA.")
    if start.startswith(b"\x6c\x1b"):
        raise DataError(f"{file} is a binary PLINK file. Give the prefix of an uncompressed .bed, .bim and .fam.")


def dosage_error(file: str, example: str) -> DataError:
    return DataError(
        f"{file} holds dosages such as {example}, which are never rounded to genotypes. Make hard calls from the "
        "imputed data: plink2 --vcf FILE dosage=DS --hard-call-threshold 0.1 --make-bed --out study"
    )


def _refusal(suffix: str, file: str, prefix: str, name: str | None = None) -> DataError:
    kind, command = _FORMATS[suffix]
    command = command.format(file=shlex.quote(file), prefix=shlex.quote(prefix))
    return DataError(
        f"{name or file} is {kind}, which episcan does not read. Convert it: {command} --make-bed --out study"
    )
