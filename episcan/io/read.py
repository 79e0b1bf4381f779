"""From a DATA argument and its options to a dataset that is ready to analyse."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Origin, Samples
from episcan.data.inheritance import OFF_AUTOSOMES, Inheritance, find_inheritance
from episcan.data.provenance import file_checksum
from episcan.data.sex import UNKNOWN_SEX
from episcan.data.snp_index import ABSENT
from episcan.data.snps import NEGATIVE_POSITION
from episcan.engine.resources import default_threads
from episcan.errors import DataError
from episcan.io.cells import find_name, is_missing, tidy
from episcan.io.files import FilePath, check_outputs
from episcan.io.genotypes.formats import Data, GenotypeFile, HalfCalls, find_filesets
from episcan.io.genotypes.sample_info import FAM_PHENOTYPE
from episcan.io.genotypes.saved import save_study
from episcan.io.genotypes.study import read_study
from episcan.io.quality import Filters, control_quality
from episcan.io.samples.conditions import SampleCondition
from episcan.io.samples.joining import Join, join_samples
from episcan.io.samples.phenotype import Labels, read_trait, usual_phenotypes
from episcan.io.samples.repeats import refuse_repeated_samples
from episcan.io.sex_chromosome import SingleCopy, include_sex_chromosome, with_half_calls
from episcan.io.snp_sets import on_chromosomes, read_snp_set
from episcan.io.text import reading
from episcan.wording import listed, option, quoted, tally


def read_dataset(
    path: Data,
    *,
    pheno: FilePath | None = None,
    pheno_name: str | None = None,
    case: str | None = None,
    control: str | None = None,
    quantitative: bool = False,
    keep: FilePath | None = None,
    remove: FilePath | None = None,
    keep_if: str | Sequence[str] = (),
    remove_if: str | Sequence[str] = (),
    covar: FilePath | None = None,
    extract: FilePath | None = None,
    exclude: FilePath | None = None,
    chromosomes: str | int | Sequence[str | int] | None = None,
    autosomes: int | None = None,
    include_x: bool = False,
    maf: float | None = None,
    geno: float | None = None,
    mind: float | None = None,
    hwe: float | None = None,
    not_snps: str | Sequence[str] = (),
    sample: FilePath | None = None,
    save: FilePath | None = None,
    threads: int | None = None,
    require_phenotype: bool = True,
    keep_monomorphic: bool = False,
    only_describe: bool = False,
) -> Dataset:
    """Read the genotypes of one study, from one file or several; docs/input.md describes the forms and the options.

    Samples are chosen first, then SNPs go through quality control, and last `chromosomes`, `extract` and `exclude`
    narrow the result. Without `require_phenotype`, samples of unknown status stay, and there may be no others.
    With `only_describe`, a study that has no phenotype at all is no error, nor is it then one that no SNP is left.
    `keep_if` and `remove_if` are conditions such as "site=north" or "age>=40", on a column of the data, of `pheno` or
    of `covar`, which serves nothing else here. A sample must meet all of the first, and none of the second.
    """
    filters = Filters(autosomes, maf, geno, mind, hwe, keep_monomorphic)
    labels = Labels(None if case is None else str(case), None if control is None else str(control), quantitative)
    conditions = [
        SampleCondition.parse(keyword, text)
        for keyword, texts in (("keep_if", keep_if), ("remove_if", remove_if))
        for text in np.atleast_1d(texts).tolist()
    ]
    filesets = find_filesets(path, sample)
    # Decoding may take hours, so a mistyped name is refused first.
    side_files = [file for file in (pheno, keep, remove, extract, exclude, sample) if file and file != "-"]
    for side_file in side_files:
        with reading(side_file):
            Path(side_file).stat()
    if save is not None:
        check_outputs([save], [*side_files, *(file for each in filesets for file in each.files)])
    source = read_study(filesets, np.atleast_1d(not_snps).tolist(), pheno_name, threads or default_threads())
    dataset, pheno = source.dataset, pheno or source.phenotype_file
    study = "the study" if len(filesets) > 1 else filesets[0].files[0]
    hashing = ThreadPoolExecutor(1)  # beside quality control, which reads the same files
    checksums = hashing.map(file_checksum, source.unhashed)
    hashing.shutdown(wait=False)

    dropped, tables = {}, []
    if pheno is not None:
        tables.append(join := join_samples(pheno, dataset.samples, prefix="PHENO"))
        dataset, dropped[f"not in {pheno}"] = _with_phenotype(dataset, join, pheno_name, labels), join.rows == ABSENT
    else:
        try:
            dataset = _own_phenotype(source, pheno_name or source.phenotype_column, labels)
        except DataError as error:
            require_phenotype &= not only_describe or _has_phenotypes(source)
            if require_phenotype or pheno_name or labels != Labels():
                raise
            dataset = dataset.noting(Origin(notes=(f"No phenotype is used. {error}",)))
    dataset = _tidy_columns(dataset, announce=source.is_table)
    dataset, single_copy = _usable_chromosomes(
        dataset, source.half_calls, autosomes, include_x, chromosomes is not None
    )
    dropped = dropped | {"without a phenotype": ~dataset.trait.known} if require_phenotype else {}
    if dataset.includes_x:
        dropped[f"without a sex, which {option('include_x')} needs"] = dataset.samples.sexes == UNKNOWN_SEX
    for keyword, file in (("remove", remove), ("keep", keep)):
        if file is not None:
            join = join_samples(file, dataset.samples, prefix=None, allow_empty=keyword == "remove")
            dropped = {f"left out by {option(keyword)}": (join.rows == ABSENT) == (keyword == "keep")} | dropped
            dataset = dataset.noting(join.origin)
    if conditions:
        dropped = _failing(conditions, source.dataset.samples, tables, covar) | dropped
    dataset = dataset.without_samples(dropped)
    _require_samples(dataset, study, require_phenotype)
    needs_snps = require_phenotype or not only_describe
    if needs_snps:
        _require_snps(dataset, study)
    refuse_repeated_samples(dataset, source.name, needs_same_calls=source.is_table and not source.has_plink_codes)
    listed_chromosomes = None if chromosomes is None else ",".join(np.array(chromosomes, str).flat)
    dataset, unwanted = _unwanted_rows(dataset, listed_chromosomes, extract, exclude, single_copy)
    analysed = ~np.any([np.zeros(dataset.n_snps), *(flags[dataset.genotypes.rows] for flags in unwanted.values())], 0)
    dataset = control_quality(dataset, filters, analysed, single_copy)
    _require_samples(dataset, study, require_phenotype)
    own_checksums = dict(zip(source.unhashed, checksums, strict=True))
    dataset = dataset.updated(origin=Origin(own_checksums) + dataset.origin)
    narrowed = dataset.without_snps({reason: flags[dataset.genotypes.rows] for reason, flags in unwanted.items()})
    if needs_snps:
        _require_snps(narrowed, study)
    if save is not None:
        save_study(source, own_checksums | source.dataset.origin.checksums, save)
    return narrowed.updated(unnarrowed=dataset) if narrowed.n_snps < dataset.n_snps else narrowed


def _usable_chromosomes(
    dataset: Dataset, half_calls: HalfCalls | None, autosomes: int | None, include_x: bool, are_chosen: bool
) -> tuple[Dataset, SingleCopy | None]:
    """Leave out what cannot be analysed, and make one sex haploid on a sex chromosome that stays."""
    evidence = with_half_calls(dataset.genotypes, half_calls)
    kinds, notes = find_inheritance(evidence, dataset.snps, dataset.samples.sexes, autosomes, are_chosen)
    dataset, single_copy = dataset.noting(Origin(notes=tuple(notes))), None
    reasons = {"with a negative position": dataset.snps.positions == NEGATIVE_POSITION}
    if include_x:
        kinds[reasons["with a negative position"]] = Inheritance.AUTOSOMAL
        dataset, single_copy = include_sex_chromosome(dataset, kinds, half_calls)
        reasons["on Y, W or the mitochondrion"] = kinds == Inheritance.ONE_PARENT
    else:
        reasons[OFF_AUTOSOMES] = kinds != Inheritance.AUTOSOMAL
    return dataset.without_snps(reasons), single_copy


def _has_phenotypes(source: GenotypeFile) -> bool:
    columns = source.dataset.samples.columns
    return any(name != "sex" and not all(map(is_missing, cells)) for name, cells in columns.items())


def _own_phenotype(source: GenotypeFile, name: str | None, labels: Labels) -> Dataset:
    dataset, file = source.dataset, source.name
    columns = dict(dataset.samples.columns)
    if not source.is_table and columns.keys() <= {"sex"}:
        raise DataError(f"{file} has no phenotype. Give a file of sample IDs and phenotypes as {option('pheno')}.")
    if name is None:
        name = _usual_phenotype(list(columns), file, list(columns) or dataset.snps.ids[::-1].tolist())
    elif name.upper() == "PHENO1" and source.phenotype_column == FAM_PHENOTYPE:
        name = FAM_PHENOTYPE
    name = find_name(name, columns, file)
    trait, note = read_trait(
        columns.pop(name), labels, f"column {quoted(name)} of {file}", plink=source.has_plink_codes
    )
    samples = replace(dataset.samples, columns=columns)
    return replace(dataset, trait=trait, samples=samples).noting(Origin(notes=(note,)))


def _with_phenotype(dataset: Dataset, join: Join, name: str | None, labels: Labels) -> Dataset:
    """The dataset with the trait and the other columns of a phenotype file."""
    names, file = list(join.columns), join.table.name
    if not names:
        raise DataError(f"{file} has IDs only. Add a phenotype column.")
    if name is None:
        name = names[0] if len(names) == 1 else _usual_phenotype(names, file, names)
    name = find_name(name, names, file)
    where = f"column {quoted(name)} of {file}"
    trait, note = read_trait(join.columns[name], labels, where, plink=join.plink_style)
    columns = dataset.samples.columns | {other: join.aligned(other) for other in names if other != name}
    dataset = replace(
        dataset,
        trait=trait.joined(join.rows),
        samples=replace(dataset.samples, columns=columns),
    )
    return dataset.noting(join.origin + Origin(notes=(note,)))


def _failing(
    conditions: list[SampleCondition], samples: Samples, tables: list[Join], covar: FilePath | None
) -> dict[str, NDArray[np.bool_]]:
    """For each condition, flags for the samples that it leaves out. `covar` is read only if a column is wanting."""
    columns = {"FID": samples.family_ids} if samples.has_families else {}
    columns |= {name: tidy(cells) for name, cells in samples.columns.items()}
    columns |= {name: join.aligned(name) for join in tables for name in join.columns}
    is_wanting = not {condition.column.lower() for condition in conditions} <= set(map(str.lower, columns))
    if is_wanting and covar is not None and Path(covar).is_file():
        join = join_samples(covar, samples, prefix="COV")
        columns = {name: join.aligned(name) for name in join.columns} | columns
    return {f"left out by {each}": each.holds(columns) != (each.keyword == "keep_if") for each in conditions}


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


def _unwanted_rows(
    dataset: Dataset,
    chromosomes: str | None,
    extract: FilePath | None,
    exclude: FilePath | None,
    single_copy: SingleCopy | None,
) -> tuple[Dataset, dict[str, NDArray[np.bool_]]]:
    """The dataset with a note on each list, and by reason, flags for the rows of its source that are left out."""
    rows, unwanted = dataset.genotypes.rows, {}

    def leave_out(keyword: str, snps: NDArray[Any], are_wanted: bool) -> None:
        flags = unwanted[f"left out by {option(keyword)}"] = np.full(dataset.genotypes.source.n_snps, are_wanted)
        flags[rows[snps]] = not are_wanted

    if chromosomes is not None:
        haploid = set(dataset.snps.chromosomes[single_copy.rows[rows]]) if single_copy else set()
        leave_out("chromosomes", on_chromosomes(dataset, chromosomes, haploid), are_wanted=True)
    for keyword, file in (("extract", extract), ("exclude", exclude)):
        if file is not None:
            indices, origin = read_snp_set(file, dataset, allow_empty=keyword == "exclude")
            leave_out(keyword, indices, are_wanted=keyword == "extract")
            dataset = dataset.noting(origin)
    return dataset, unwanted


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
            f"No SNP of {path} is left. {' '.join(dataset.origin.notes)} {_left_out(dataset.origin.dropped_snps)}"
            f"Check the data and filters; X needs {option('include_x')}."
        )


def _left_out(dropped: dict[str, int]) -> str:
    return f"Dropped: {tally(dropped, '; ')}. " if dropped else ""
