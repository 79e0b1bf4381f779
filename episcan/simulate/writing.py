"""Streaming a simulated study to its files."""

import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from episcan.data.genotypes import BED_MAGIC
from episcan.data.provenance import Provenance
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.io.files import FilePath, whole_files
from episcan.io.genotypes.writing import bim_lines, csv_header, csv_ids, csv_rows, fam_lines, plink_ids
from episcan.io.output import tsv_chunks
from episcan.kernels.sampling import CALLS_A_WORD
from episcan.simulate.design import StudyDesign
from episcan.simulate.sources import words_for
from episcan.simulate.study import Study

_SUFFIXES = {"bed": (".bed", ".bim", ".fam"), "csv": (".csv",)}
_CHUNK_BYTES = 1 << 22
_BYTES_A_NAME = 256


def study_paths(prefix: FilePath, file_format: str, design: StudyDesign) -> list[str]:
    """The data files, any covariates, the truth file and the record. The prefix may end in a data file's suffix."""
    if file_format not in _SUFFIXES:
        raise UsageError(f"There is no format {file_format!r}. Choose from {', '.join(_SUFFIXES)}.")
    stem, suffixes = os.fspath(prefix), _SUFFIXES[file_format]
    stem = stem[:-4] if stem.endswith(suffixes) else stem
    if stem == "-" or not os.path.basename(stem):  # noqa: PTH119
        raise UsageError(f"A study is several files, so -o needs a prefix such as out/study, not {prefix}.")
    covariates = [".covar"] if design.exposure or design.n_ancestries > 1 else []
    return [stem + suffix for suffix in (*suffixes, *covariates, ".truth.tsv", ".json")]


def _in_chunks(make: Callable[[range], Any], size: int, step: int, unit: str, runner: Runner) -> Iterator[Any]:
    chunks = [range(start, min(start + step, size)) for start in range(0, size, step)]
    runner.progress(unit, 0, size)
    for chunk, made in zip(chunks, runner.map(make, chunks), strict=True):
        yield made
        runner.progress(unit, chunk.stop, size)


def _write_plink(study: Study, files: list[BinaryIO], runner: Runner) -> None:
    def lines_and_rows(snps: range) -> tuple[bytes, Any]:
        return bim_lines(study.source.snps(snps)), study.bed_rows(snps)

    bed, bim, fam = files[:3]
    block = study.source.block
    step = block * max(1, _CHUNK_BYTES // (block * (study.n_samples // 4 + _BYTES_A_NAME)))
    bed.write(BED_MAGIC)
    for lines, rows in _in_chunks(lines_and_rows, study.n_snps, step, "SNPs", runner):
        bim.write(lines)
        bed.write(rows)
    fam.write(fam_lines(study.samples, study.trait.values))


def _write_csv(study: Study, files: list[BinaryIO], runner: Runner) -> None:
    def rows(samples: range) -> bytes:
        calls = study.words(range(study.n_snps), range(samples.start // CALLS_A_WORD, words_for(samples.stop)))
        return csv_rows(calls, ids[samples.start : samples.stop], study.trait.values[samples.start : samples.stop])

    ids = csv_ids(study.samples)
    step = CALLS_A_WORD * max(1, _CHUNK_BYTES // (2 * CALLS_A_WORD * study.n_snps))
    phenotype = "trait" if study.design.is_quantitative else "status"
    files[0].write(csv_header(study.source.snps(range(study.n_snps)), phenotype))
    files[0].writelines(_in_chunks(rows, study.n_samples, step, "samples", runner))


def _covariate_lines(study: Study, file_format: str) -> bytes:
    """The covariates, after the IDs as the genotypes' file spells them. Numbers are written in full."""
    if file_format == "bed":
        separator, ids = "\t", dict(zip(("FID", "IID"), plink_ids(study.samples), strict=True))
    else:
        separator, ids = ",", {"id": [cell.decode() for cell in csv_ids(study.samples)]}
    columns = ids | {name: list(map(str, values.tolist())) for name, values in study.covariates.items()}
    return "".join(separator.join(row) + "\n" for row in [columns, *zip(*columns.values(), strict=True)]).encode()


def write_study(
    study: Study,
    prefix: FilePath,
    file_format: str = "bed",
    *,
    provenance: Provenance | None = None,
    runner: Runner | None = None,
) -> None:
    """Write PREFIX.bed, .bim and .fam, or PREFIX.csv, with PREFIX.truth.tsv and PREFIX.json: all or none of them.

    A study with ancestries or an exposure also has PREFIX.covar.
    """
    with whole_files(*study_paths(prefix, file_format, study.design)) as (*data, truth, record):
        (_write_plink if file_format == "bed" else _write_csv)(study, data, runner or Runner())
        if study.covariates:
            data[-1].write(_covariate_lines(study, file_format))
        truth.writelines(tsv_chunks(study.truth()))
        record.write((provenance or Provenance()).to_json().encode())
