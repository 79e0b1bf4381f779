"""Random penetrance tables in which no smaller set of the SNPs has any effect."""

import bisect
from collections.abc import Callable

import numpy as np

from episcan.kernels.tables import cell_genotypes
from episcan.simulate.penetrance import order_of, out_of_reach
from episcan.stats import Floats

_PREVALENCES = (0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.02, 0.01)
_STARTS, _ROUNDS = 64, 200


def _purifier(shares: Floats) -> Floats:
    """The projection onto tables that average to zero over any one SNP, whatever the others' genotypes."""
    genotypes = cell_genotypes(order_of(len(shares)))
    constraints = []
    for snp in range(genotypes.shape[1]):
        others = np.delete(genotypes, snp, axis=1) @ 3 ** np.arange(genotypes.shape[1] - 1)
        constraints.append((others == np.unique(others)[:, None]) * shares)
    rows = np.concatenate(constraints)
    rows /= np.maximum(rows.sum(1, keepdims=True), 1e-300)
    return np.eye(len(shares)) - np.linalg.pinv(rows, 1e-10) @ rows


def pure_patterns(shares: Floats) -> Callable[[np.random.Generator], Floats]:
    """A source of random pure tables of any scale. A quantitative trait has no bounds, so they need no search."""
    purifier = _purifier(shares)
    return lambda rng: purifier @ rng.standard_normal(len(shares))


def _search(purifier: Floats, shares: Floats, h2: float, prevalence: float, rng: np.random.Generator) -> Floats | None:
    """From random starts, alternate between being pure with the right heritability and lying within 0 and 1."""
    deviations = rng.random((_STARTS, len(shares))) - 0.5
    for _ in range(_ROUNDS):
        deviations = deviations @ purifier
        variances = np.maximum(deviations**2 @ shares, 1e-300)
        deviations *= np.sqrt(h2 * prevalence * (1 - prevalence) / variances)[:, None]
        excess = deviations - np.clip(deviations, -prevalence, 1 - prevalence)
        if len(valid := np.flatnonzero(~excess.any(1) & (variances > 1e-300))) or not h2:
            return prevalence + deviations[valid[0] if h2 else 0]
        # Overshooting the boundary reaches the inside in a finite number of steps.
        deviations -= 2 * excess
    return None


def pure_tables(
    shares: Floats, h2: float, prevalence: float | None, where: str
) -> Callable[[np.random.Generator], Floats]:
    """A source of random pure tables. Without a `prevalence`, theirs is the nearest to 0.5 that allows `h2`."""
    purifier = _purifier(shares)
    choices = _PREVALENCES if prevalence is None else (prevalence,)

    def known_table(h2: float) -> Floats | None:
        # A fixed seed, so that what is feasible does not depend on the user's.
        found = (_search(purifier, shares, h2, choice, np.random.default_rng(0)) for choice in choices)
        return next((table for table in found if table is not None), None)

    if (known := known_table(h2)) is None:
        steps = [float(f"{h2 * 0.97**step:.2g}") for step in range(1023, 0, -1)]
        beyond = bisect.bisect(steps, False, key=lambda step: known_table(step) is None)
        # The search is random, so near the edge it can fail at one heritability and succeed at a higher one.
        while higher := [at for at in range(beyond, len(steps))[:8] if known_table(steps[at]) is not None]:
            beyond = higher[-1] + 1
        where += "" if prevalence is None else f" and prevalence {prevalence:.4g}"
        raise out_of_reach(h2, steps[beyond - 1] if beyond else 0, where)

    def draw(rng: np.random.Generator) -> Floats:
        table = _search(purifier, shares, h2, float(shares @ known), rng)
        return known if table is None else table

    return draw
