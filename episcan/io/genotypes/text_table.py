"""Tables of genotypes: a sample a row (CSV and the like, .raw) or a SNP a row (.traw, BitEpi, gene presence)."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from episcan.data.dataset import Dataset, Origin, Samples, check_sample_count
from episcan.data.genotypes import MISSING, Genotypes, PackedRows
from episcan.data.snps import Snps, distinguish
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_number, is_missing, plain_name
from episcan.io.delimited import column_names
from episcan.io.genotypes import crosses
from episcan.io.genotypes.calls import DOSAGES, Coding, find_coding, likeliest_coding, parse_call
from episcan.io.genotypes.column_roles import ColumnRoles, first_fault, named_unlike_snps, says_snp
from episcan.io.genotypes.foreign import refuse_by_content, refuse_oxford_text
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.grid import Grid
from episcan.io.genotypes.hapmap import is_hapmap, read_hapmap
from episcan.io.genotypes.miscoded import refuse_allele_columns, refuse_centred_codes
from episcan.io.genotypes.packer import decoding_notes
from episcan.io.genotypes.sample_info import FAM_PHENOTYPE, plink_sex
from episcan.io.genotypes.table_dosages import TableDosages
from episcan.io.genotypes.table_samples import find_ids, set_aside
from episcan.io.genotypes.variables import Variables, count_genotypes, count_minor_alleles, row_positions
from episcan.io.genotypes.vcf import VCF_START, read_vcf
from episcan.io.headings import FEATURE, SNP, is_heading
from episcan.io.samples.phenotype import is_group_word
from episcan.io.text import open_input
from episcan.kernels.tokens import Bytes
from episcan.wording import listed, option

_RAW_START = ["fid", "iid", "pat", "mat", "sex"]
_TRAW_START = ["chr", "snp", "cm", "pos", "counted", "alt"]
_PLINK_COLUMNS = 6
_RAW_NAME = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")
_MOST_TEXTS = 1_000_000


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    """Read a table as it stands. The columns `not_snps`, and `phenotype` if it is there, are not genotypes."""
    path, *fam = files
    refuse_oxford_text(path)
    with open_input(path) as source:
        if VCF_START.match(source.start):
            return read_vcf(source, path)
        refuse_by_content(source.name, source.start)
        grid = Grid(source)
        genetic_map = crosses.take_map(grid)
        _read_rows(grid)
    start = [plain_name(name) for name in grid.header[:_PLINK_COLUMNS]]
    is_raw = start[:-1] == _RAW_START and start[-1].startswith("pheno")
    if is_hapmap(grid.header):
        return read_hapmap(grid, Origin(source.checksums))
    if start == _TRAW_START:
        dataset = _read_traw(grid)
    elif is_raw:
        dataset = _read_raw(grid, not_snps, phenotype)
    elif not genetic_map and crosses.is_rotated(grid):
        dataset = crosses.read_rotated(grid, not_snps)
    elif not genetic_map and _has_a_snp_a_row(grid):
        dataset = _read_snp_rows(grid)
    elif genetic_map or crosses.has_cross_codes(grid):
        dataset = crosses.read_cross(grid, genetic_map, not_snps, phenotype)
    else:
        dataset = _read_sample_rows(grid, not_snps, phenotype)
    dataset = dataset.noting(Origin(source.checksums))
    return GenotypeFile(dataset, source.name, is_raw, phenotype_file=fam[0] if fam else None, is_table=True)


def _read_rows(grid: Grid) -> None:
    for texts in grid.read():
        check_sample_count(grid.n_rows, grid.name)
        # A wide table of text that is not dosages is given up early.
        is_mostly_text = grid.n_texts > max(_MOST_TEXTS, grid.n_rows * max(100, len(grid.header) // 3))
        if is_mostly_text and 2 * sum(0 < (as_number(text) or 0) <= 2 for text in texts) < len(texts):
            raise _no_genotypes(grid.name, texts)
    if not grid.n_rows:
        raise DataError(f"{grid.name} has a header and no rows. Check the step that wrote it.")


def _no_genotypes(file: str, cells: Iterable[str]) -> DataError:
    return DataError(
        f"{file} is not a table of genotypes: it has values such as {listed(dict.fromkeys(cells), 4)}. "
        "Give a header, and a column for each SNP with 0, 1 and 2 or letters such as AG, and NA for missing calls."
    )


def _has_a_snp_a_row(grid: Grid) -> bool:
    """Whether the first row holds labels or sample IDs. A first row of genotypes is refused."""
    corner, labels = grid.header[0], [cell for cell in grid.header[1:] if cell]
    first = grid.cut(np.arange(1), np.arange(1))[0, 0]
    if is_heading(corner, SNP, FEATURE) and parse_call(first) is None and labels:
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


def _all_snps(variables: Variables, skipped: Sequence[int] = ()) -> tuple[Genotypes, Texts, Texts, list[str]]:
    """The genotypes, counted and other alleles and notes of variables that must be SNPs, but for those `skipped`."""
    check_sample_count(variables.n_samples, variables.grid.name)
    if not variables.n_samples or len(skipped) == len(variables.names):
        raise DataError(f"{variables.grid.name} has no genotype columns. Check the step that wrote it.")
    rows, codings = variables.pack()
    dosages = variables.dosages.select(~np.isin(variables.dosages.variables, skipped))
    dosages = dosages.select(np.full(len(dosages.variables), dosages.are_plain.any()))
    genotypes, notes = _with_dosages(variables, dosages, rows, codings, len(codings) - len(skipped))
    faulty = sorted({at for at, coding in enumerate(codings) if coding is None}.difference(skipped))
    for at, cells in variables.texts(faulty[:1]):
        coding = likeliest_coding(Counter(cells.tolist()))
        if variables.find_coding is not find_coding:
            coding = variables.find_coding(cell for cell in set(cells) if variables.find_coding([cell])) or coding
        sample, problem = first_fault(cells, coding)
        raise variables.error(at, sample, problem + ".")
    refuse_centred_codes(variables.grid.name, compress(codings, ~np.isin(np.arange(len(codings)), skipped)))
    return genotypes, *count_minor_alleles(rows, codings, count_genotypes(rows, variables.n_samples)), notes


def _with_dosages(
    variables: Variables, dosages: TableDosages, rows: Bytes, codings: list[Coding | None], n_snps: int
) -> tuple[Genotypes, list[str]]:
    """Enter the hard calls of `dosages` in `rows` and `codings`. Gives all the variables' genotypes, and any note."""
    rows[dosages.variables] = dosages.rows
    for at in dosages.variables.tolist():
        codings[at] = DOSAGES
    genotypes = Genotypes.of(PackedRows(rows, len(rows), variables.n_samples), variables.dosage_reader(dosages))
    return genotypes, list(decoding_notes(variables.grid.name, dosages.tally, n_snps * variables.n_samples))


def _dataset(genotypes: Genotypes, snps: Snps, samples: Samples, *notes: str) -> Dataset:
    return Dataset.unphenotyped(genotypes, snps, samples, Origin(notes=notes))


def _read_traw(grid: Grid) -> Dataset:
    chromosomes, ids, _, places, counted, other = grid.cut(np.arange(grid.n_rows), np.arange(_PLINK_COLUMNS)).T
    genotypes, *_, notes = _all_snps(Variables(grid, ids.tolist(), _PLINK_COLUMNS))
    snps = Snps.from_map(ids, chromosomes, row_positions(grid, places), counted, other)
    people = np.array([_split_ids(name) for name in grid.header[_PLINK_COLUMNS:]], object)
    return _dataset(genotypes, snps, Samples(*people.T), *notes)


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
    extra = [at for at in set_aside(grid, names, not_snps, phenotype) if at >= _PLINK_COLUMNS]
    skipped = sorted({*range(_PLINK_COLUMNS), *extra, *(at for at, name in enumerate(names) if name.endswith("_HET"))})
    variables = Variables(grid, names)
    genotypes, *_, notes = _all_snps(variables, skipped)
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
    return _dataset(genotypes.select(chosen), snps, Samples(cells[0], cells[1], columns), *notes)


def _read_snp_rows(grid: Grid) -> Dataset:
    names = distinguish(grid.cut(np.arange(grid.n_rows), np.arange(1))[:, 0].tolist())
    is_presence = is_heading(grid.header[0], FEATURE) and not {"2", "2.0"} & set(grid.vocabulary)
    coding = crosses.cross_coding if crosses.has_cross_codes(grid) else _presence if is_presence else find_coding
    genotypes, counted, other, notes = _all_snps(Variables(grid, names, 1, coding))
    if coding is _presence:
        notes.append("Presence and absence count as the two homozygotes, as the calls of any haploid do.")
    heads = np.array(grid.header[1:], object)
    samples = Samples.anonymous(len(heads))
    if len(set(heads)) == len(heads):
        samples = replace(samples, ids=heads)
    else:
        samples = replace(samples, columns={FAM_PHENOTYPE: heads})
    snps = replace(Snps.named(names), counted_alleles=counted, other_alleles=other)
    return _dataset(genotypes, snps, samples, f"{grid.name} has a SNP a row.", *notes)


def _presence(cells: Iterable[str]) -> Coding | None:
    """The coding of a gene that is 1 where it is present and 0 where it is absent."""
    coding = find_coding(cells)
    if coding is None or coding.alleles or 2 in coding.genotypes:
        return None
    return Coding({cell: 2 if code == 1 else code for cell, code in coding.codes.items()}, ("absent", "present"))


def _read_sample_rows(grid: Grid, not_snps: Sequence[str], phenotype: str | None) -> Dataset:
    names = column_names(grid.header)
    variables = Variables(grid, names)
    rows, codings = variables.pack()
    aside = set(set_aside(grid, names, not_snps, phenotype))
    for at in aside:
        codings[at] = None
    n_called = sum(coding is not None for coding in codings)
    dosages = _dosage_columns(variables, aside, n_called)
    genotypes, dosage_notes = _with_dosages(variables, dosages, rows, codings, n_called + len(dosages.variables))
    counts = count_genotypes(rows, grid.n_rows)
    roles = ColumnRoles(names, codings, counts)
    is_snp = roles.snps()
    columns = {}
    for at, cells in variables.texts(np.flatnonzero(~is_snp).tolist()):
        if at not in aside and codings[at] is None and (fault := roles.fault(at, cells)):
            raise variables.error(
                at, fault[0], f"{fault[1]}; if the column is no SNP, name it in {option('not_snps')}."
            )
        if grid.header[at] or any(cells):
            columns[names[at]] = cells
    if not is_snp.any():
        raise _no_genotypes(grid.name, grid.cut(np.arange(1), np.arange(len(names)))[0])
    refuse_centred_codes(grid.name, compress(codings, is_snp))
    counted, other = (alleles[is_snp] for alleles in count_minor_alleles(rows, codings, counts))
    snps = replace(Snps.named(list(compress(names, is_snp))), counted_alleles=counted, other_alleles=other)
    refuse_allele_columns(grid.name, snps.ids, counts[is_snp])
    samples, *notes = find_ids(columns, grid.n_rows, named=[names[at] for at in aside])
    if odd := named_unlike_snps(snps.ids):
        notes.append(
            f"Read as SNPs, though not named like the rest: {listed(odd)}. Name any covariate in {option('not_snps')}."
        )
    return _dataset(genotypes.select(is_snp), snps, samples, *notes, *dosage_notes)


def _dosage_columns(variables: Variables, aside: set[int], n_called: int) -> TableDosages:
    """The columns that are dosages. A measurement can lie between 0 and 2 too, and must never be rounded."""
    dosages = variables.dosages.select(~np.isin(variables.dosages.variables, list(aside)))
    is_named = np.array([says_snp(variables.names[at]) for at in dosages.variables], bool)
    is_like_snp = is_named | (2 * dosages.uncertain < variables.n_samples)
    are_most = np.count_nonzero(is_like_snp & dosages.are_plain) > max(n_called, 2)
    return dosages.select(is_like_snp & (are_most or (is_named & dosages.are_plain).any()))
