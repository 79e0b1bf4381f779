"""Tables of genotypes."""

from collections.abc import Sequence

import numpy as np

from episcan.dataset import UNKNOWN, Dataset, Origin, Samples, Snps
from episcan.genotypes import MISSING, Genotypes
from episcan.io.cells import tidy
from episcan.io.delimited import read_delimited
from episcan.io.phenotype import usual_phenotypes
from episcan.io.source import PathLike


def read_table(path: PathLike, not_snps: Sequence[str]) -> tuple[Dataset, str, bool]:
    table = read_delimited(path)
    codes = {"0": 0, "1": 1, "2": 2, "NA": MISSING}
    columns = dict(zip(table.header, table.cells.T, strict=True))
    aside = {*not_snps, *usual_phenotypes(table.header)}
    names = [name for name, cells in columns.items() if name not in aside and set(cells) <= codes.keys()]
    genotypes = Genotypes.from_codes(np.array([[codes[cell] for cell in columns.pop(name)] for name in names]))
    blank = np.full(len(table), "", object)
    samples = Samples(blank, blank, {name: tidy(cells) for name, cells in columns.items()})
    status = np.full(len(table), UNKNOWN, np.int8)
    return Dataset(genotypes, Snps.named(names), samples, status, Origin(table.checksums)), table.name, False
