"""The result of a meta-analysis, and its verdicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import UNITS, Hits
from episcan.inference.conclusions import nothing_found
from episcan.inference.verdicts import Verdict, conclusion, count_verdicts
from episcan.models.base import EffectScale
from episcan.wording import agreeing, counted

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
    opening = ":" if differing == 1 else "; the clearest is"
    named = f"{times.join(hits.snps[clearest])} (p of heterogeneity {p[clearest]:.2g})"
    return f"The cohorts differ in {counted(int(differing), 'row')}{opening} {named}."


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
        in_all = int(np.count_nonzero(table["cohorts"] == len(record.cohorts)))
        sentences = [
            f"Joined {counted(len(table), unit)} from {counted(len(record.cohorts), 'cohort')}; "
            f"{agreeing(in_all, 'has', 'have')} results from every cohort.",
            f"The threshold of p is {record.alpha / record.tests:.3g} ({counted(record.tests, 'test')}, alpha "
            f"{record.alpha:g}).",
        ]
        if noted := int(np.count_nonzero(table["note"] != "")):
            sentences.append(f"{agreeing(noted, 'row has', 'rows have')} a remark in the column note.")
        if artefacts := int(np.count_nonzero(np.isin(table["verdict"], ARTEFACTS))):
            sentences.append(
                f"Of the rows that pass, {agreeing(artefacts, 'has', 'have')} a verdict that gives another explanation."
            )
        found = conclusion(table, table["verdict"] == SIGNIFICANT, f"significant {unit[:-1]}", self.effect)
        sentences += [heterogeneity_sentence(self), found]
        if SIGNIFICANT not in table["verdict"]:
            sentences.append(nothing_found(record, self.order, count_verdicts(table["verdict"]), record.tests))
        return sentences
