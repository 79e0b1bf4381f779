"""PLINK's files of samples: .fam, .tfam and .psam."""

import numpy as np

from episcan.data.dataset import Samples, check_sample_count
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import tidy
from episcan.io.delimited import read_delimited
from episcan.io.genotypes.plink_columns import FAM, read_columns

FAM_PHENOTYPE = "phenotype"
"""The name under which the sixth column of a .fam stands among the sample columns. Later ones are PHENO2 and so on."""


def plink_sex(codes: Texts) -> Texts:
    """PLINK's sex column, in which 0 means unknown."""
    return np.where(codes == "0", "", tidy(codes))


def fam_samples(path: str, families: Texts, ids: Texts, sexes: Texts, first: Texts, *others: Texts) -> Samples:
    """Samples from the columns of a .fam other than the parents'."""
    check_sample_count(len(ids), path)
    if ids[0] == "IID":
        raise DataError(f"{path}, line 1: this file has no header. Delete that line.")
    more = {f"PHENO{number}": cells for number, cells in enumerate(others, 2)}
    return Samples(families, ids, {"sex": plink_sex(sexes), FAM_PHENOTYPE: first} | more)


def read_fam(path: str) -> tuple[Samples, dict[str, str]]:
    """The samples, and the file's checksum."""
    columns, checksums = read_columns(path, FAM)
    return fam_samples(path, *columns), checksums


def read_psam(path: str) -> tuple[Samples, dict[str, str], list[str]]:
    """The samples, the file's checksum, and the names of the columns that PLINK takes for phenotypes."""
    table = read_delimited(path, header=False)
    if table.cells[0, 0].removeprefix("#") not in ("FID", "IID"):
        return *read_fam(path), [FAM_PHENOTYPE]
    table = table.with_header()
    columns = dict(zip(table.header, table.cells.T, strict=True))
    if "IID" not in columns:
        raise DataError(f"{path} has no column IID. Start its header with #IID, or with #FID and IID.")
    ids, families = columns.pop("IID"), columns.pop("FID", np.full(len(table), "", object))
    sexes = {"sex": plink_sex(columns.pop("SEX"))} if "SEX" in columns else {}
    phenotypes = {name: cells for name, cells in columns.items() if name not in ("SID", "PAT", "MAT")}
    return Samples(families, ids, sexes | phenotypes), table.checksums, list(phenotypes)
