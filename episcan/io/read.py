"""From a DATA argument and its options to a dataset that is ready to analyse."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Origin
from episcan.data.provenance import file_checksum
from episcan.data.snp_index import ABSENT
from episcan.data.trait import UNKNOWN, CaseControl
from episcan.errors import DataError
from episcan.io.cells import find_name, tidy
from episcan.io.files import FilePath
from episcan.io.genotypes.formats import GenotypeFile, read_genotypes
from episcan.io.quality import Filters, control_quality
from episcan.io.samples.joining import join_samples
from episcan.io.samples.phenotype import Labels, code_status, usual_phenotypes
from episcan.io.snp_sets import on_chromosomes, read_snp_set
from episcan.wording import listed, option, quoted, tally


def read_dataset(
    path: FilePath,
    *,
    pheno: FilePath | None = None,
    pheno_name: str | None = None,
    case: str | None = None,
    control: str | None = None,
    keep: FilePath | None = None,
    remove: FilePath | None = None,
    extract: FilePath | None = None,
    exclude: FilePath | None = None,
    chromosomes: str | int | Sequence[str | int] | None = None,
    autosomes: int | None = None,
    maf: float | None = None,
    geno: float | None = None,
    mind: float | None = None,
    hwe: float | None = None,
    not_snps: str | Sequence[str] = (),
    require_phenotype: bool = True,
    keep_monomorphic: bool = False,
) -> Dataset:
    """Read a PLINK fileset or a table of genotypes; docs/input.md describes the forms and the options.

    Samples are chosen first, then SNPs go through quality control, and last `chromosomes`, `extract` and `exclude`
    narrow the result. Without `require_phenotype`, samples of unknown status stay, and there may be no others.
    """
    filters = Filters(autosomes, maf, geno, mind, hwe, keep_monomorphic)
    labels = Labels(*(None if label is None else str(label) for label in (case, control)))
    source = read_genotypes(path, np.atleast_1d(not_snps).tolist(), pheno_name)
    dataset, pheno = source.dataset, pheno or source.phenotype_file
    hashing = ThreadPoolExecutor(1)  # beside quality control, which reads the same files
    checksums = hashing.map(file_checksum, source.unhashed)
    hashing.shutdown(wait=False)

    dropped = {}
    if pheno is not None:
        dataset, dropped[f"not in {pheno}"] = _join_phenotype(dataset, pheno, pheno_name, labels)
    else:
        try:
            dataset = _own_phenotype(source, pheno_name or source.phenotype_column, labels)
        except DataError as error:
            if require_phenotype or pheno_name or labels != Labels():
                raise
            dataset = dataset.noting(Origin(notes=(f"No phenotype is used. {error}",)))
    dataset = _tidy_columns(dataset, announce=source.phenotype_column is None)
    dropped = dropped | {"without a phenotype": ~dataset.trait.known} if require_phenotype else {}
    for keyword, file in (("remove", remove), ("keep", keep)):
        if file is not None:
            join = join_samples(file, dataset.samples, prefix=None, allow_empty=keyword == "remove")
            dropped = {f"left out by {option(keyword)}": (join.rows == ABSENT) == (keyword == "keep")} | dropped
            dataset = dataset.noting(join.origin)
    dataset = dataset.without_samples(dropped)
    _require_samples(dataset, path, require_phenotype)
    dataset = control_quality(dataset, filters)
    _require_samples(dataset, path, require_phenotype)
    _require_snps(dataset, path)
    dataset = dataset.updated(origin=Origin(dict(zip(source.unhashed, checksums, strict=True))) + dataset.origin)
    listed_chromosomes = None if chromosomes is None else ",".join(np.array(chromosomes, str).flat)
    dataset = _narrow(dataset, listed_chromosomes, extract, exclude)
    _require_snps(dataset, path)
    return dataset


def _own_phenotype(source: GenotypeFile, name: str | None, labels: Labels) -> Dataset:
    dataset, file = source.dataset, source.name
    columns = dict(dataset.samples.columns)
    if name is None:
        name = _usual_phenotype(list(columns), file, list(columns) or dataset.snps.ids[::-1].tolist())
    name = find_name(name, columns, file)
    status, note = code_status(
        columns.pop(name), labels, f"column {quoted(name)} of {file}", plink=source.has_plink_codes
    )
    samples = replace(dataset.samples, columns=columns)
    return replace(dataset, trait=CaseControl(status), samples=samples).noting(Origin(notes=(note,)))


def _join_phenotype(
    dataset: Dataset, path: FilePath, name: str | None, labels: Labels
) -> tuple[Dataset, NDArray[np.bool_]]:
    """The dataset with the status and other columns of a phenotype file, and flags for the samples it lacks."""
    join = join_samples(path, dataset.samples, prefix="PHENO")
    names, file = list(join.columns), join.table.name
    if not names:
        raise DataError(f"{file} has IDs only. Add a phenotype column.")
    if name is None:
        name = names[0] if len(names) == 1 else _usual_phenotype(names, file, names)
    name = find_name(name, names, file)
    where = f"column {quoted(name)} of {file}"
    status, note = code_status(join.columns[name], labels, where, plink=join.plink_style)
    columns = dataset.samples.columns | {other: join.aligned(other) for other in names if other != name}
    dataset = replace(
        dataset,
        trait=CaseControl(np.append(status, np.int8(UNKNOWN))[join.rows]),
        samples=replace(dataset.samples, columns=columns),
    )
    return dataset.noting(join.origin + Origin(notes=(note,))), join.rows == ABSENT


def _tidy_columns(dataset: Dataset, announce: bool) -> Dataset:
    columns = {name: tidy(cells) for name, cells in dataset.samples.columns.items()}
    dataset = dataset.updated(samples=replace(dataset.samples, columns=columns))
    note = f"Columns set aside as not genotypes: {listed(columns, 100)}."
    return dataset.noting(Origin(notes=(note,))) if announce and columns else dataset


def _usual_phenotype(names: list[str], file: str, candidates: list[str]) -> str:
    usual = usual_phenotypes(names)
    if len(usual) != 1:
        problem = "Several columns could be" if usual else "No column has a usual name for"
        raise DataError(
            f"{file}: {problem} the phenotype. Choose one with {option('pheno_name')}, or give {option('pheno')}. "
            f"Candidates: {listed(usual or candidates, 20)}."
        )
    return usual[0]


def _narrow(dataset: Dataset, chromosomes: str | None, extract: FilePath | None, exclude: FilePath | None) -> Dataset:
    reasons = {}
    if chromosomes is not None:
        reasons[f"left out by {option('chromosomes')}"] = ~on_chromosomes(dataset, chromosomes)
    for keyword, file in (("extract", extract), ("exclude", exclude)):
        if file is not None:
            indices, origin = read_snp_set(file, dataset, allow_empty=keyword == "exclude")
            is_listed = np.zeros(dataset.n_snps, bool)
            is_listed[indices] = True
            reasons[f"left out by {option(keyword)}"] = is_listed == (keyword == "exclude")
            dataset = dataset.noting(origin)
    narrowed = dataset.without_snps(reasons)
    return narrowed.updated(unnarrowed=dataset) if narrowed.n_snps < dataset.n_snps else narrowed


def _require_samples(dataset: Dataset, path: FilePath, needs_trait: bool) -> None:
    if not dataset.n_samples or (needs_trait and not dataset.trait.varies):
        raise DataError(
            f"{path} leaves {dataset.trait.describe()}, and the phenotype must vary. "
            f"{' '.join(dataset.origin.notes)} {_left_out(dataset.origin.dropped_samples)}"
            f"Check {option('pheno')}, {option('pheno_name')}, {option('case')}, {option('control')} and the sample "
            "filters."
        )


def _require_snps(dataset: Dataset, path: FilePath) -> None:
    if not dataset.n_snps:
        raise DataError(
            f"No SNP of {path} is left. {_left_out(dataset.origin.dropped_snps)}Check the data and filters."
        )


def _left_out(dropped: dict[str, int]) -> str:
    return f"Dropped: {tally(dropped, '; ')}. " if dropped else ""
