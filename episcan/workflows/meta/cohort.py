"""One cohort's follow-up, checked and turned into arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import UNITS, Hits, id_columns
from episcan.data.snps import NO_POSITION, Snps
from episcan.data.table import Columns, Table, Texts
from episcan.errors import DataError
from episcan.io.term_columns import TERM_COLUMNS, damaged_cell, read_terms, require_columns
from episcan.kernels.tables import Sets, cell_genotypes
from episcan.models.base import TraitModel
from episcan.models.registry import model_named_by
from episcan.models.terms import have_variance
from episcan.stats import Floats
from episcan.wording import quoted
from episcan.workflows.follow_up.replication import allele_columns

_NUMBERS = ("n", "lrt", "df", "residual_df", "log10p", "beta", "se")


@dataclass(frozen=True, eq=False)
class Cohort:
    hits: Hits
    """Of their table, only the IDs are kept."""
    model: type[TraitModel]
    columns: Columns
    """The terms, the statistics and the verdict of each row."""
    is_tested: NDArray[np.bool_]
    """Flags for the rows that say something about their terms."""
    snps: Snps
    """The SNPs of the rows, each once."""
    frequencies: Floats
    """Of each SNP's counted allele; NaN for a SNP that is in no tested row."""
    sets: Sets
    """Each row's SNPs, as indices into `snps`."""

    @classmethod
    def of(cls, hits: Hits) -> Self:
        model = _model_of(hits)
        require_columns(
            hits, [*_NUMBERS, "verdict", "close", *TERM_COLUMNS, *sum(allele_columns(hits.order), ())], "follow-up"
        )
        columns = {name: hits.table[name] * 1.0 for name in _NUMBERS} | read_terms(hits, model.n_groups)
        is_tested = have_variance(columns["information"]).any(1)
        for name in ("df", "residual_df"):
            if len(wrong := np.flatnonzero(is_tested & ~(columns[name] >= 0))):
                raise damaged_cell(hits, wrong[0], name, "a count")
        if len(wrong := np.flatnonzero(columns["se"] <= 0)):
            raise damaged_cell(hits, wrong[0], "se", "positive")
        columns["verdict"] = hits.table["verdict"]
        columns["close"] = np.char.lower(hits.table["close"].astype(str)) == "true"
        # The table's text takes far more memory than its numbers, and there may be many cohorts.
        ids = Table({name: hits.table[name] for name in id_columns(hits.table.columns)})
        return cls(
            replace(hits, table=ids), model, columns, is_tested, *_snps_of(hits, columns["cell_counts"], is_tested)
        )

    @property
    def name(self) -> str:
        return self.hits.name


def _model_of(hits: Hits) -> type[TraitModel]:
    names = hits.table.columns.keys()
    if "p_heterogeneity" in names:
        raise DataError(f"{hits.name} is the output of meta. Give the follow-up results that it joined.")
    if hits.exposure:
        raise DataError(
            f"{hits.name} holds tests against the exposure {quoted(hits.exposure)}, and meta joins only interactions "
            "among SNPs. Its beta and se suit any inverse-variance meta-analysis."
        )
    if hits.order not in UNITS or "p_additive" not in names or (model := model_named_by(names)) is None:
        raise DataError(
            f"{hits.name} is not the output of follow-up, so it has no estimates to join. Run follow-up on it with "
            "its cohort's data, and give that result."
        )
    if not names & set(TERM_COLUMNS):
        command = hits.provenance and hits.provenance.command
        again = f"`{command}`" if command else "follow-up on its cohort's data"
        raise DataError(
            f"{hits.name} lacks the estimates and their covariance, which the follow-up of episcan 0.1.0 did not "
            f"write. Run {again} again with this release. The scan need not be repeated."
        )
    return model


def _snps_of(hits: Hits, counts: Floats, is_tested: NDArray[np.bool_]) -> tuple[Snps, Floats, Sets]:
    """The distinct SNPs of the rows, their frequencies, and the rows as indices into them."""
    # A tested row describes its SNPs best, so those come first.
    rows, numbers = np.argsort(~is_tested, kind="stable"), range(1, hits.order + 1)

    def stacked(kind: str, blank: object) -> Texts:
        columns = (hits.table.columns.get(f"{kind}{number}", np.full(len(hits), blank)) for number in numbers)
        return np.column_stack([column[rows].astype(object) for column in columns]).ravel()

    ids, chromosomes, positions = stacked("snp", ""), stacked("chr", ""), stacked("pos", np.nan).astype(float)
    positions = np.where(np.abs(positions) < 2**53, positions, NO_POSITION).astype(np.int64)
    for at in np.flatnonzero(ids == ".").tolist():
        ids[at] = f".@{chromosomes[at]}:{positions[at]}"
    first_place: dict[str, int] = {}
    places = np.array([first_place.setdefault(name, at) for at, name in enumerate(ids.tolist())], np.int64)
    firsts, members = np.unique(places, return_inverse=True)
    sizes = counts.sum(2)[rows]
    alleles = np.where(is_tested[rows], 2 * sizes.sum(1), np.nan)
    frequencies = (sizes @ cell_genotypes(hits.order) / alleles[:, None]).ravel()
    snps = Snps(ids, chromosomes, positions, stacked("allele", ""), stacked("other_allele", ""))
    return snps.select(firsts), frequencies[firsts], members.reshape(-1, hits.order)[np.argsort(rows)]
