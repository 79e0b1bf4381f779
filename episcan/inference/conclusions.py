"""The sentences with which summaries and reports say what a result means."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import UNITS, Record
from episcan.data.table import Table
from episcan.inference.verdicts import BEST_FIRST, Verdict
from episcan.models.statistics import STATISTICS
from episcan.wording import counted, singular

MEANINGS = {
    Verdict.INTERACTION: "passes the threshold and survives every check",
    Verdict.ASSOCIATED: "is associated with the phenotype, which does not make it an interaction",
    Verdict.SCALE: "passes on the trait's own scale, but not on its normal scores; outliers and skew cause that, and "
    "so do some real pathways",
    Verdict.INFLATED: "has a member that scores high with any partner, as among relatives",
    Verdict.LINKED: "has SNPs that lie close or are in LD, so a haplotype cannot be told from an interaction",
    Verdict.PHANTOM: "disappears once lead SNPs, sex, ancestry or a smaller set are in the model",
    Verdict.MAIN_EFFECTS: "has a high score that the SNPs' separate effects explain",
    Verdict.NOT_SIGNIFICANT: "does not pass the threshold",
}
"""What is true of a row with each verdict."""

NO_RULE_FOUND = (
    "This means that the search found nothing beyond chance; it does not mean that the trait has no interactions, "
    "since weaker effects, and rules that the search did not try, would be missed."
)


def counted_loci(number: int, order: int) -> str:
    """So many clumps of sets of `order` SNPs, as in "1 pair of loci"."""
    return counted(number, "locus") if order == 1 else f"{counted(number, UNITS[order])} of loci"


def verdict_sentences(counts: Mapping[str, int], sought: Verdict) -> list[str]:
    """A sentence for each verdict that some rows pass the threshold with, though they are not what was sought."""
    return [
        f"A row marked {verdict.label} {MEANINGS[verdict]}."
        for verdict in BEST_FIRST
        if counts.get(verdict.label) and verdict not in (sought, Verdict.NOT_SIGNIFICANT)
    ]


def nothing_found(record: Record, order: int, counts: Mapping[str, int], n_tests: int) -> str:
    """What it does and does not mean that no row has the verdict that was sought."""
    unit, sought = singular(UNITS[order]), Verdict.sought(order, record.exposure)
    if record.replication:
        return (
            f"This means that no {unit} passes again here with the discovery's pattern; it does not prove the "
            "discovery false, since its effects are overestimates and this cohort may be too small to show them."
        )
    if sought == Verdict.INTERACTION and not STATISTICS[record.statistic].tests_interaction:
        means = f"none of the {UNITS[order]} with the strongest joint association holds one"
    elif any(count for label, count in counts.items() if label != Verdict.NOT_SIGNIFICANT.label):
        means = f"every {unit} that passes the threshold has another possible explanation"
    else:
        means = f"no {unit} stands out from chance after correction for {counted(n_tests, 'test')}"
    absent = "no SNP affects the trait" if sought == Verdict.ASSOCIATED else "the trait has no interactions"
    return (
        f"This means that {means}; it does not mean that {absent}, since weaker effects, and those of rare or untested "
        "variants, would be missed."
    )


def near_misses(table: Table, record: Record) -> NDArray[np.intp]:
    """The rows whose `lrt` is above the printed threshold, but that fail it once it allows for their sample."""
    failing = np.isin(table["verdict"], (Verdict.NOT_SIGNIFICANT.label, Verdict.MAIN_EFFECTS.label))
    return np.flatnonzero(failing & (table["lrt"] > record.lrt_threshold))
