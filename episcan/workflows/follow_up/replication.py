"""Comparing a replication cohort's effects with the discovery's, allele for allele."""

import numpy as np
from numpy.typing import NDArray

from episcan.io.results import Results
from episcan.stats import Floats
from episcan.workflows.alignment import other_strand
from episcan.workflows.follow_up.refit import Columns

Alleles = tuple[str, str]
"""The counted allele and the other."""


def _orientation(discovery: Alleles, own: Alleles) -> float:
    """1 if the same allele is counted, -1 if the other is, and NaN if the alleles differ."""
    return 1.0 if own == discovery else -1.0 if own == discovery[::-1] else np.nan


def _align(names: list[str], discovery: list[Alleles], own: list[Alleles]) -> tuple[Floats, list[str]]:
    """Each SNP's `_orientation`, on either strand, and what a reader should know of it."""
    flipped = [
        _orientation(theirs, (other_strand(a), other_strand(b))) for theirs, (a, b) in zip(discovery, own, strict=True)
    ]
    signs = np.array(list(map(_orientation, discovery, own)))
    strands_differ = bool((np.isnan(signs) & ~np.isnan(flipped)).any())
    notes = [""] * len(names)
    for at, (name, theirs, ours) in enumerate(zip(names, discovery, own, strict=True)):
        if not any(theirs + ours):
            signs[at], notes[at] = 1, f"neither cohort names the alleles of {name}: compared as coded"
        elif not all(theirs + ours):
            signs[at], notes[at] = np.nan, f"only one cohort names the alleles of {name}: no direction"
        elif np.isnan(signs[at]):
            signs[at] = flipped[at]
            if np.isnan(flipped[at]):
                notes[at] = f"{name} is {'/'.join(ours)} here and {'/'.join(theirs)} in the discovery"
        elif not np.isnan(flipped[at]) and strands_differ:
            signs[at], notes[at] = np.nan, f"{name} is {'/'.join(ours)} and the cohorts' strands differ: no direction"
        elif not np.isnan(flipped[at]):
            notes[at] = f"{name} is {'/'.join(ours)}: taken to be on the same strand"
    return signs, notes


def compare_with_discovery(results: Results, rows: NDArray[np.intp], own: Columns) -> tuple[Columns, list[list[str]]]:
    """`own` columns restated for the discovery's counted alleles, with the comparison; and notes [row][SNP]."""
    order, blank = results.order, np.full(len(results), "", object)
    keys = [(f"allele{number}", f"other_allele{number}") for number in range(1, order + 1)]
    names = [results.snps[row][position] for position in range(order) for row in rows.tolist()]

    def alleles(columns: Columns) -> list[Alleles]:
        return [(a.upper(), b.upper()) for pair in keys for a, b in zip(*(columns[key] for key in pair), strict=True)]

    theirs = {key: results.columns.get(key, blank)[rows] for pair in keys for key in pair}
    flat_signs, flat_notes = _align(names, alleles(theirs), alleles(own))
    signs, columns = flat_signs.reshape(order, -1), dict(own)
    for (counted, other), swapped in zip(keys, signs < 0, strict=True):
        columns[counted], columns[other] = (
            np.where(swapped, own[b], own[a]) for a, b in ((counted, other), (other, counted))
        )
    inverted = np.nanprod(signs, axis=0) < 0
    with np.errstate(divide="ignore"):
        for name, source in (("odds_ratio", "odds_ratio"), ("ci_low", "ci_high"), ("ci_high", "ci_low")):
            columns[name] = np.where(inverted, 1 / own[source], own[name])
    discovered = results.columns.get("odds_ratio", np.full(len(results), np.nan))[rows]
    with np.errstate(invalid="ignore"):
        agreement = (discovered - 1) * (columns["odds_ratio"] - 1) * np.abs(signs.prod(0))
    # An interaction with no additive part has no direction to keep, so only a clear reversal counts against it.
    contradicted = (agreement < 0) & (own["p_additive"] < 0.05)
    passes = own["verdict"] == ("interaction" if order > 1 else "associated")
    columns |= {
        "discovery_odds_ratio": discovered,
        "direction": np.select([agreement > 0, agreement < 0], ["same", "opposite"], "").astype(object),
        "replicated": passes & ~contradicted,
    }
    notes = [flat_notes[row :: len(rows)] if np.isfinite(discovered[row]) else [] for row in range(len(rows))]
    return columns, notes
