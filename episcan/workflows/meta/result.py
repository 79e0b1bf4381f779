"""The result of a meta-analysis, and its verdicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import UNITS, Hits
from episcan.inference.verdicts import Verdict, conclusion
from episcan.models.base import EffectScale
from episcan.wording import counted

SIGNIFICANT = "significant"
"""The joint test passes, and nothing marks the row as an artefact. Without genotypes, no more can be checked."""
ARTEFACTS = tuple(verdict.label for verdict in (Verdict.SCALE, Verdict.INFLATED, Verdict.LINKED, Verdict.PHANTOM))


def is_meta(hits: Hits) -> bool:
    return "p_heterogeneity" in hits.table.columns


def are_heterogeneous(hits: Hits) -> NDArray[np.bool_]:
    """Flags for the rows whose cohorts differ, after Bonferroni's correction for the rows that could be compared."""
    p = hits.table["p_heterogeneity"]
    return p * np.count_nonzero(~np.isnan(p)) <= hits.record.alpha


def heterogeneity_sentence(hits: Hits, times: str = " x ") -> str:
    p, differing = hits.table["p_heterogeneity"], np.count_nonzero(are_heterogeneous(hits))
    if np.isnan(p).all():
        return "No row has estimates from two cohorts to compare."
    if not differing:
        return "No row shows heterogeneity."
    clearest = int(np.nanargmin(p))
    lead_in = ":" if differing == 1 else "; the clearest is"
    named = f"{times.join(hits.snps[clearest])} (p of heterogeneity {p[clearest]:.2g})"
    return f"The cohorts differ in {counted(int(differing), 'row')}{lead_in} {named}."


@dataclass(frozen=True, eq=False, kw_only=True)
class MetaResult(Hits):
    """A row for each set that any of the cohorts lists, the smallest p first."""

    effect: EffectScale

    def details(self) -> dict[str, Any]:
        """What FILE.json says of this meta-analysis."""
        return {"order": self.order, **self.record.entries("cohorts", "tests", "alpha")}

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        table, record, unit = self.table, self.record, UNITS[self.order]
        in_all = np.count_nonzero(table["cohorts"] == len(record.cohorts))
        sentences = [
            f"Joined {counted(len(table), unit)} of {len(record.cohorts):,} cohorts; all of them count in {in_all:,}.",
            f"The threshold of p is {record.alpha / record.tests:.3g} ({counted(record.tests, 'test')}, alpha "
            f"{record.alpha:g}).",
        ]
        if noted := np.count_nonzero(table["note"] != ""):
            sentences.append(f"Rows with a note: {noted:,}.")
        if artefacts := np.count_nonzero(np.isin(table["verdict"], ARTEFACTS)):
            sentences.append(f"Rows that pass, but are marked as artefacts: {artefacts:,}.")
        found = conclusion(table, table["verdict"] == SIGNIFICANT, f"significant {unit[:-1]}", self.effect)
        return [*sentences, heterogeneity_sentence(self), found]
