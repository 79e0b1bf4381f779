"""A meta-analysis, in the shape that its report shows."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from episcan.data.hits import Hits, ids_by_row
from episcan.data.rules import Locus
from episcan.errors import DataError
from episcan.inference.verdicts import Verdict
from episcan.io.term_columns import list_column, require_columns
from episcan.models.base import EffectScale
from episcan.models.registry import model_named_by
from episcan.stats import Floats
from episcan.workflows.follow_up.replication import allele_columns
from episcan.workflows.meta.result import are_heterogeneous

MOST_FOREST_PLOTS = 30

_FEATURED_IF_NONE_PASS = 3
_COLUMNS = (
    "cohorts n df log10p verdict p_heterogeneity i2 beta se ci_low ci_high note estimates standard_errors cohort_n "
    "cohort_log10p cohort_beta cohort_se cohort_estimates cohort_standard_errors"
)


class Forest(NamedTuple):
    """One row's numbers, for each cohort and last for all together."""

    sizes: Floats
    log10p: Floats
    estimates: Floats
    """[cohort, term], with the additive term first."""
    errors: Floats


@dataclass(frozen=True, eq=False)
class MetaFindings:
    hits: Hits
    """With the smallest p first."""
    effect: EffectScale
    cohorts: list[str]

    @classmethod
    def of(cls, hits: Hits) -> Self:
        require_columns(hits, ["snp1", *_COLUMNS.split(), *sum(allele_columns(hits.order), ())], "meta")
        if (model := model_named_by(hits.table.columns)) is None:
            raise DataError(f"{hits.name} has no effect sizes. Give all the columns that meta wrote.")
        table = hits.table.take(np.argsort(-hits.table["log10p"], kind="stable"))
        n_cohorts = table["cohort_n"][0].count(",") + 1 if len(table) else 0
        cohorts = hits.record.cohorts or [f"cohort {number + 1}" for number in range(n_cohorts)]
        return cls(replace(hits, table=table, snps=ids_by_row(table.columns)), model.effect, cohorts)

    @cached_property
    def passing(self) -> list[int]:
        return np.flatnonzero(~np.isin(self.hits.table["verdict"], ("", Verdict.NOT_SIGNIFICANT.label))).tolist()

    @cached_property
    def heterogeneous(self) -> list[int]:
        """The rows whose cohorts differ, the clearest first."""
        rows = np.flatnonzero(are_heterogeneous(self.hits))
        return rows[np.argsort(self.hits.table["p_heterogeneity"][rows], kind="stable")].tolist()

    @property
    def featured(self) -> list[int]:
        """The rows that get a forest plot: those that pass, or else the nearest, and those whose cohorts differ."""
        best = self.passing or np.flatnonzero(self.hits.table["cohorts"] > 0)[:_FEATURED_IF_NONE_PASS].tolist()
        by_turns = (row for two in itertools.zip_longest(best, self.heterogeneous) for row in two if row is not None)
        return sorted(list(dict.fromkeys(by_turns))[:MOST_FOREST_PLOTS])

    def name_of(self, row: int) -> str:
        return " \u00d7 ".join(self.hits.snps[row])

    def term_names(self, row: int) -> list[str]:
        """The genotypes of each highest-order term."""
        keys = zip(self.hits.snps[row], allele_columns(self.hits.order), strict=True)
        loci = [Locus(name, *(self.hits.table[key][row] for key in two)) for name, two in keys]
        return list(map(" \u00d7 ".join, itertools.product(*([at.genotype(1), at.genotype(2)] for at in loci))))

    def forest(self, row: int) -> Forest:
        one, n_terms = (
            replace(self.hits, table=self.hits.table.take([row]), snps=[self.hits.snps[row]]),
            2**self.hits.order,
        )

        def each(name: str, size: int = 1) -> Floats:
            joined = one.table[name][:, None] if size == 1 else list_column(one, name, size)
            return np.vstack([list_column(one, f"cohort_{name}", size * len(self.cohorts)).reshape(-1, size), joined])

        estimates = np.hstack([each("beta"), each("estimates", n_terms)])
        errors = np.hstack([each("se"), each("standard_errors", n_terms)])
        return Forest(each("n")[:, 0], each("log10p")[:, 0], estimates, errors)
