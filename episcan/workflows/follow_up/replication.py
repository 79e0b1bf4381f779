"""Comparing a replication cohort's effects with the discovery's, allele for allele."""

import math
from itertools import product

import numpy as np

from episcan.data.alleles import Alignment, Alleles, Evidence
from episcan.data.table import Columns, Table
from episcan.inference.patterns import Pattern, read_pattern
from episcan.inference.verdicts import Verdict
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import TraitModel
from episcan.models.exposure.base import ExposureModel
from episcan.models.terms import recoded
from episcan.stats import SMALLEST_P, Floats

_CLEAR_REVERSAL_P = 0.05


def allele_columns(order: int) -> list[tuple[str, str]]:
    """For each SNP of a set, the columns of its counted and its other allele."""
    return [(f"allele{number}", f"other_allele{number}") for number in range(1, order + 1)]


def _orientation(name: str, theirs: Alleles, ours: Alleles, alignment: Alignment) -> tuple[float, str]:
    """1 if both cohorts count the same allele, -1 if not, NaN if that is unknown; and what a reader should know."""
    sign, own = -1 if alignment.is_swapped else 1, f"{name} is {'/'.join(ours).upper()}"
    if not any(theirs + ours):
        return 1, f"neither cohort names the alleles of {name}: compared as coded"
    if not all(theirs + ours):
        return np.nan, f"only one cohort names the alleles of {name}: no direction"
    return {
        Evidence.CONFLICT: (np.nan, f"{own} here and {'/'.join(theirs).upper()} in the discovery"),
        Evidence.UNKNOWN_STRAND: (np.nan, f"{own} and the cohorts' strands differ: no direction"),
        Evidence.EITHER_STRAND: (sign, f"{own}: taken to be on the same strand"),
    }.get(alignment.evidence, (sign, ""))


def _pattern_p(model: TraitModel, snps: Integers, pattern: Pattern, alignments: list[Alignment]) -> float:
    """The one-sided p of the discovery's pattern. Where a SNP's coding is in doubt, both codings are tried."""
    codings = []
    for snp, theirs, (is_swapped, evidence) in zip(snps.tolist(), pattern.alleles, alignments, strict=True):
        sign = _orientation("", theirs, model.data.index.alleles(snp), Alignment(is_swapped, evidence))[0]
        codings.append((1, -1) if np.isnan(sign) else (int(sign),))
    contrasts = {
        tuple(pattern.cells[tuple(slice(None, None, sign) for sign in signs)].ravel()) for signs in product(*codings)
    }
    z = max(model.contrast_z(snps, np.array(contrast) / 100) for contrast in contrasts)
    return max(min(1.0, len(contrasts) * math.erfc(z / math.sqrt(2)) / 2), SMALLEST_P)


def _pattern_ps(model: TraitModel, discovery: Table, sets: Sets) -> Floats:
    """`_pattern_p` for each row; NaN where the discovery has no pattern."""
    order, texts = sets.shape[1], discovery.columns.get("pattern", np.empty(0))
    contrasts = model.exposure.df if isinstance(model, ExposureModel) else 0
    patterns = {
        row: pattern for row, text in enumerate(texts.tolist()) if (pattern := read_pattern(text, order, contrasts))
    }
    theirs = [alleles for pattern in patterns.values() for alleles in pattern.alleles]
    alignments, p = model.data.index.align(sets[list(patterns)].ravel().tolist(), theirs), np.full(len(sets), np.nan)
    for at, (row, pattern) in enumerate(patterns.items()):
        p[row] = _pattern_p(model, sets[row], pattern, alignments[at * order : (at + 1) * order])
    return p


def compare_with_discovery(
    model: TraitModel, discovery: Table, sets: Sets, own: Columns, level: float
) -> tuple[Columns, list[list[str]]]:
    """`own` columns restated for the discovery's counted alleles, with the comparison; and notes [row][SNP].

    A row is replicated if it earns its verdict again, and the discovery's pattern has a p of at most `level`.
    """
    index, effect, keys = model.data.index, model.effect, allele_columns(sets.shape[1])
    blank, snps = np.full(len(sets), "", object), sets.T.ravel().tolist()
    theirs = [pair for two in keys for pair in zip(*(discovery.columns.get(key, blank) for key in two), strict=True)]
    names, ours = model.data.snps.ids[snps], map(index.alleles, snps)
    orientations = list(map(_orientation, names, theirs, ours, index.align(snps, theirs)))
    signs = np.array([sign for sign, _ in orientations]).reshape(len(keys), -1)
    if has_exposure := isinstance(model, ExposureModel):
        flips = np.where(signs[0] < 0, -1, 1)
        columns = own | {"beta": own["beta"] * flips, "estimates": own["estimates"] * flips[:, None]}
    else:
        columns = recoded(own, signs.T < 0)
    for (counted, other), swapped in zip(keys, signs < 0, strict=True):
        columns[counted] = np.where(swapped, own[other], own[counted])
        columns[other] = np.where(swapped, own[counted], own[other])
    discovered = discovery.columns.get(effect.column, np.full(len(sets), np.nan))
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, source in ((effect.column, effect.column), ("ci_low", "ci_high"), ("ci_high", "ci_low")):
            columns[name] = np.where(np.nanprod(signs, axis=0) < 0, effect.reverse(own[source]), own[name])
        agreement = (
            (discovered - effect.no_effect) * (columns[effect.column] - effect.no_effect) * np.abs(signs.prod(0))
        )
    # Without a pattern, as in PLINK's results, only a clear reversal of the additive term can count against a row.
    p_pattern, is_reversed = (
        _pattern_ps(model, discovery, sets),
        (agreement < 0) & (own["p_additive"] < _CLEAR_REVERSAL_P),
    )
    contradicted = np.where(np.isnan(p_pattern), is_reversed, p_pattern > level)
    columns |= {
        f"discovery_{effect.column}": discovered,
        "direction": np.select([agreement > 0, agreement < 0], ["same", "opposite"], "").astype(object),
        "p_pattern": p_pattern,
        "replicated": (own["verdict"] == Verdict.sought(len(keys), has_exposure).label) & ~contradicted,
    }
    notes = [note for _, note in orientations]
    return columns, [notes[row :: len(sets)] if np.isfinite(discovered[row]) else [] for row in range(len(sets))]
