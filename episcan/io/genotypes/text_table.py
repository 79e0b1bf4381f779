"""Tables of genotypes: a sample a row (CSV and the like, .raw) or a SNP a row (.traw, BitEpi)."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from episcan.data.dataset import Dataset, Origin, Samples, check_sample_count
from episcan.data.genotypes import MISSING, Genotypes
from episcan.data.snps import Snps, distinguish
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_number, find_name, is_missing, plain_name
from episcan.io.delimited import column_names
from episcan.io.genotypes.calls import likeliest_coding, parse_call
from episcan.io.genotypes.column_roles import (
    ColumnRoles,
    are_dosages,
    first_fault,
    named_otherwise,
    named_unlike_snps,
    says_snp,
)
from episcan.io.genotypes.foreign import dosage_error, refuse_by_content, refuse_by_name
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.grid import Grid
from episcan.io.genotypes.miscoded import refuse_allele_columns, refuse_centred_codes
from episcan.io.genotypes.plink import FAM_PHENOTYPE, parse_position, plink_sex
from episcan.io.genotypes.variables import Variables, count_genotypes, count_minor_alleles
from episcan.io.headings import SNP, are_row_numbers, is_heading, sample_id_columns
from episcan.io.samples.phenotype import is_group_word
from episcan.io.text import open_input
from episcan.wording import listed, option, quoted

_RAW_START = ["fid", "iid", "pat", "mat", "sex"]
_TRAW_START = ["chr", "snp", "cm", "pos", "counted", "alt"]
_PLINK_COLUMNS = 6
_RAW_NAME = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")
_MOST_TEXTS = 1_000_000


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    """Read a table as it stands. The columns `not_snps`, and `phenotype` if it is there, are not genotypes."""
    path, *fam = files
    refuse_by_name(path)
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(open_input(path))
        refuse_by_content(source.name, source.start)
        grid = stack.enter_context(contextlib.closing(Grid(source)))
        _read_rows(grid)
        start = [plain_name(name) for name in grid.header[:_PLINK_COLUMNS]]
        is_raw = start[:-1] == _RAW_START and start[-1].startswith("pheno")
        if start == _TRAW_START:
            dataset = _read_traw(grid)
        elif is_raw:
            dataset = _read_raw(grid, not_snps, phenotype)
        elif _has_a_snp_a_row(grid):
            dataset = _read_snp_rows(grid)
        else:
            dataset = _read_sample_rows(grid, not_snps, phenotype)
        dataset = dataset.noting(Origin(source.checksums))
        return GenotypeFile(dataset, source.name, has_plink_codes=is_raw, phenotype_file=fam[0] if fam else None)


def _read_rows(grid: Grid) -> None:
    for texts in grid.read():
        check_sample_count(grid.n_rows, grid.name)
        # Text costs some 70 bytes a cell, so a wide table of it is given up before it fills the memory.
        if grid.n_texts > max(_MOST_TEXTS, grid.n_rows * max(100, len(grid.header) // 3)):
            numbers = np.array([text for text in texts[:3000] if "." in text or "," in text], object)
            if 2 * sum(0 <= (as_number(text) or 0) <= 2 for text in numbers) > len(texts[:3000]):
                raise dosage_error(grid.name, quoted(Counter(numbers).most_common(1)[0][0]))
            raise _no_genotypes(grid.name, texts[-1000:])
    if not grid.n_rows:
        raise DataError(f"{grid.name} has a header and no rows. Check the step that wrote it.")


def _no_genotypes(file: str, cells: Texts) -> DataError:
    return DataError(
        f"{file} is not a table of genotypes: it has values such as {listed(dict.fromkeys(cells), 4)}. "
        "Give a header, and a column for each SNP with 0, 1 and 2 or letters such as AG, and NA for missing calls."
    )


def _has_a_snp_a_row(grid: Grid) -> bool:
    """Whether the first row holds labels or sample IDs. A first row of genotypes is refused."""
    corner, labels = grid.header[0], [cell for cell in grid.header[1:] if cell]
    first = grid.cut(np.arange(1), np.arange(1))[0, 0]
    if is_heading(corner, SNP) and parse_call(first) is None and labels:
        return True
    distinct, calls = set(labels), [parse_call(cell) for cell in labels[:1000]]
    if len(distinct) == len(labels):
        return False
    is_like_first = any(map(str.isdigit, corner)) and corner.rstrip("0123456789") == first.rstrip("0123456789")
    if parse_call(first) is None and not is_like_first and len(distinct) <= 6:
        is_label = (as_number(cell) is not None or is_missing(cell) or is_group_word(cell) for cell in distinct)
        if all(is_label) or (len(labels) > 4 * len(distinct) > 4 and not any(calls) and "".join(distinct).isalpha()):
            return True
    if 2 * sum(call not in (None, MISSING) for call in calls) > len(calls):
        raise DataError(
            f"{grid.name}, line {grid.layout.first_line}: the first row holds genotypes ({listed(grid.header, 4)}). "
            "Add a header that names the SNPs and the phenotype."
        )
    return False


def _all_snps(variables: Variables, skipped: Sequence[int] = ()) -> tuple[Genotypes, Texts, Texts]:
    """The genotypes and the counted and other alleles of variables that must be SNPs, but for those `skipped`."""
    check_sample_count(variables.n_samples, variables.grid.name)
    if not variables.n_samples or len(skipped) == len(variables.names):
        raise DataError(f"{variables.grid.name} has no genotype columns. Check the step that wrote it.")
    rows, codings = variables.pack()
    faulty = sorted({at for at, coding in enumerate(codings) if coding is None}.difference(skipped))
    for at, cells in variables.texts(faulty[:1]):
        if are_dosages(cells):
            raise dosage_error(variables.grid.name, _dosage(variables.names[at], cells))
        sample, problem = first_fault(cells, likeliest_coding(Counter(cells.tolist())))
        raise variables.error(at, sample, problem + ".")
    refuse_centred_codes(variables.grid.name, compress(codings, ~np.isin(np.arange(len(codings)), skipped)))
    alleles = count_minor_alleles(rows, codings, count_genotypes(rows, variables.n_samples))
    return Genotypes.from_bed(rows, len(rows), variables.n_samples), *alleles


def _dosage(name: str, cells: Texts) -> str:
    return f"{quoted(next(cell for cell in cells if parse_call(cell) is None))} (SNP {quoted(name)})"


def _dataset(genotypes: Genotypes, snps: Snps, samples: Samples, *notes: str) -> Dataset:
    return Dataset.unphenotyped(genotypes, snps, samples, Origin(notes=notes))


def _read_traw(grid: Grid) -> Dataset:
    chromosomes, ids, _, places, counted, other = grid.cut(np.arange(grid.n_rows), np.arange(_PLINK_COLUMNS)).T
    genotypes, *_ = _all_snps(Variables(grid, ids.tolist(), _PLINK_COLUMNS))
    positions = np.array([parse_position(place) for place in places], float)
    for row in np.flatnonzero(np.isnan(positions))[:1].tolist():
        raise DataError(f"{grid.name}, line {grid.line(row)}: POS is {quoted(places[row])}. Write a base-pair number.")
    people = np.array([_split_ids(name) for name in grid.header[_PLINK_COLUMNS:]], object)
    return _dataset(genotypes, Snps.from_map(ids, chromosomes, positions, counted, other), Samples(*people.T))


def _split_ids(name: str) -> tuple[str, str]:
    """PLINK joins FID and IID with an underscore, which either may hold too."""
    half = name[: len(name) // 2]
    if name == f"{half}_{half}":
        return half, half
    family, _, individual = name.partition("_")
    return (family, individual) if individual else ("", name)


def _read_raw(grid: Grid, not_snps: Sequence[str], phenotype: str | None) -> Dataset:
    names = column_names(grid.header)
    names[4:_PLINK_COLUMNS] = "sex", FAM_PHENOTYPE
    # --recode AD follows each SNP with a dominance column.
    extra = [at for at in _set_aside(grid, names, not_snps, phenotype) if at >= _PLINK_COLUMNS]
    skipped = sorted({*range(_PLINK_COLUMNS), *extra, *(at for at, name in enumerate(names) if name.endswith("_HET"))})
    variables = Variables(grid, names)
    genotypes, *_ = _all_snps(variables, skipped)
    chosen = np.delete(np.arange(len(names)), skipped)
    parts = [
        match.groups("") if (match := _RAW_NAME.fullmatch(grid.header[at])) else (grid.header[at], "", "")
        for at in chosen.tolist()
    ]
    ids, counted, other = np.array(parts, object).T
    snps = replace(
        Snps.named(distinguish(ids.tolist())),
        counted_alleles=np.where(counted == "0", "", counted),
        other_alleles=other,
    )
    cells = dict(variables.texts([0, 1, 4, 5, *extra]))
    columns = {"sex": plink_sex(cells[4]), **{names[at]: cells[at] for at in (5, *extra)}}
    return _dataset(genotypes.select(chosen), snps, Samples(cells[0], cells[1], columns))


def _read_snp_rows(grid: Grid) -> Dataset:
    names = distinguish(grid.cut(np.arange(grid.n_rows), np.arange(1))[:, 0].tolist())
    genotypes, counted, other = _all_snps(Variables(grid, names, 1))
    heads = np.array(grid.header[1:], object)
    samples = Samples.anonymous(len(heads))
    if len(set(heads)) == len(heads):
        samples = replace(samples, ids=heads)
    else:
        samples = replace(samples, columns={FAM_PHENOTYPE: heads})
    snps = replace(Snps.named(names), counted_alleles=counted, other_alleles=other)
    return _dataset(genotypes, snps, samples, f"{grid.name} has a SNP a row.")


def _set_aside(grid: Grid, names: list[str], not_snps: Sequence[str], phenotype: str | None) -> list[int]:
    """The columns that are not SNPs by their names or on the user's word."""
    aside = {*named_otherwise(names), *(names.index(find_name(name, names, grid.name)) for name in not_snps)}
    if phenotype is not None:
        with contextlib.suppress(DataError):
            aside.add(names.index(find_name(phenotype, names, grid.name)))
    return sorted(aside)


def _read_sample_rows(grid: Grid, not_snps: Sequence[str], phenotype: str | None) -> Dataset:
    names = column_names(grid.header)
    variables = Variables(grid, names)
    rows, codings = variables.pack()
    aside = set(_set_aside(grid, names, not_snps, phenotype))
    for at in aside:
        codings[at] = None
    counts = count_genotypes(rows, grid.n_rows)
    roles = ColumnRoles(names, codings, counts)
    is_snp = roles.snps()
    columns, dosages = {}, []
    for at, cells in variables.texts(np.flatnonzero(~is_snp).tolist()):
        if at not in aside and codings[at] is None:
            fault = roles.fault(at, cells)
            if are_dosages(cells):
                dosages.append(_dosage(names[at], cells))
                if says_snp(names[at]) or len(dosages) > max(np.count_nonzero(is_snp), 2):
                    raise dosage_error(grid.name, dosages[-1])
            elif fault:
                raise variables.error(
                    at, fault[0], f"{fault[1]}; if the column is no SNP, name it in {option('not_snps')}."
                )
        if grid.header[at] or any(cells):
            columns[names[at]] = cells
    if not is_snp.any():
        if dosages:
            raise dosage_error(grid.name, dosages[0])
        raise _no_genotypes(grid.name, grid.cut(np.arange(1), np.arange(len(names)))[0])
    refuse_centred_codes(grid.name, compress(codings, is_snp))
    counted, other = (alleles[is_snp] for alleles in count_minor_alleles(rows, codings, counts))
    snps = replace(Snps.named(list(compress(names, is_snp))), counted_alleles=counted, other_alleles=other)
    refuse_allele_columns(grid.name, snps.ids, counts[is_snp])
    genotypes = Genotypes.from_bed(rows, len(rows), grid.n_rows).select(is_snp)
    samples, *notes = _find_ids(columns, grid.n_rows, named=[names[at] for at in aside])
    if odd := named_unlike_snps(snps.ids):
        notes.append(
            f"Read as SNPs, though not named like the rest: {listed(odd)}. Name any covariate in {option('not_snps')}."
        )
    return _dataset(genotypes, snps, samples, *notes)


def _find_ids(columns: dict[str, Texts], n_samples: int, named: list[str]) -> tuple[Samples, *tuple[str, ...]]:
    """The samples, with the IDs taken out of `columns`, and a note on which those were."""
    names = list(columns)
    family, individual = (None if at is None else names[at] for at in sample_id_columns(names))
    if names[:1] == ["column 1"] and are_row_numbers(columns["column 1"]):
        del columns["column 1"]
    if individual is None:
        others = (name for name in columns if name == "column 1" or name not in named)
        individual = next((name for name in others if _could_be_ids(columns[name], first=name == names[0])), None)
    if individual is None:
        family, individual = None, family
    samples = Samples.anonymous(n_samples)
    if individual is None:
        return (replace(samples, columns=columns),)
    ids = columns.pop(individual)
    families = samples.family_ids if family is None else columns.pop(family)
    repeats = n_samples - len(set(ids if family is None else zip(families, ids, strict=True)))
    repeated = f" Rows that repeat an earlier ID, and count as samples of their own: {repeats:,}." if repeats else ""
    return Samples(families, ids, columns), f"Sample IDs from {listed(filter(None, (family, individual)))}.{repeated}"


def _could_be_ids(cells: Texts, first: bool) -> bool:
    names = (cell.isdigit() if as_number(cell) is not None else not is_missing(cell) for cell in cells[:100])
    return all(names) and (first or not cells[0].isdigit()) and len(set(cells)) == len(cells)
