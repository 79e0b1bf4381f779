"""Permutations for studies in which the call rate depends on the trait.

Shuffling the labels would even out the call rates, and so change how many samples of each group a test has. Here the
genotypes are shuffled instead, and the missing calls stay with the labels.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING, Genotypes, pack_bed
from episcan.inference.null import Null
from episcan.kernels.packing import Integers
from episcan.kernels.shuffle import reassign_calls, shuffled_samples
from episcan.models.base import TraitModel
from episcan.models.exposure.base import ExposureModel
from episcan.stats import chi2_critical

SCHEME = {"scheme": "genotypes"}
"""How a null records that it was made this way. One without a scheme shuffled the labels."""

_UNEVEN_P = 1e-3
_TOLERANCES = {True: 0.1, False: 0.02}
"""By how much shuffled labels may change a test's variance. A chi-square statistic allows for its own sample size."""
_CALLS_AT_ONCE = 1 << 22
_CALLS_IN_MEMORY = 1 << 28


def has_uneven_calls(data: Dataset, is_chi_square: bool = False) -> bool:
    """Whether the trait's groups differ in call rate surely, and by enough to change the null of a statistic."""
    missing, sizes = data.counts[:, :, MISSING], data.trait.groups.sum(1)
    if len(sizes) < 2 or not missing.any():
        return False
    rates = np.clip(missing.sum(1, keepdims=True) / sizes.sum(), 1e-12, 1 - 1e-12)
    variance_ratio = (1 / (sizes - missing + 0.5)).sum(1) / (1 / (sizes * (1 - rates) + 0.5)).sum(1)
    change, tolerance = np.log(variance_ratio), _TOLERANCES[is_chi_square]
    excess, variance = missing[:, 0] - sizes[0] * rates[:, 0], (rates * (1 - rates))[:, 0] * sizes.prod() / sizes.sum()
    # The normal approximation cannot be trusted for an excess of only a few calls.
    at_one_snp = (np.abs(excess) > 5) & (excess**2 > variance * chi2_critical(_UNEVEN_P, 1, data.n_snps))
    overall = excess.sum() ** 2 > variance.sum() * chi2_critical(_UNEVEN_P, 1)
    return bool((at_one_snp & (np.abs(change) > tolerance)).any() or (overall and abs(change.mean()) > tolerance / 2))


def warn_of_shuffled_labels(null: Null, data: Dataset, is_chi_square: bool = False) -> None:
    """A null that an earlier release stored still serves, but may be too lenient for this study."""
    if "scheme" not in null.design and has_uneven_calls(data, is_chi_square):
        logging.getLogger("episcan").warning(
            "The null shuffled the labels, but the call rate depends on the phenotype, so its p values may be too "
            "small. Run `episcan permute` again."
        )


def describe_permutations(design: dict[str, str], model: TraitModel | None, alike_in: str = "") -> str:
    """What each permutation of a null with this `design` did, as the end of a sentence.

    A scan gives the `model` that it resampled. A search gives none, and says what its own strata are `alike_in`.
    """
    if SCHEME.items() <= design.items():
        action = "shuffled the genotypes among the samples, and left the phenotypes and the missing calls in place"
    elif model and model.is_measured:
        action = "shuffled the residuals of the scanned trait, and fitted the covariates again"
    elif model and len(model.terms):
        action = "drew the cases from the risks that the covariates gave, and kept their number"
    else:
        action = "shuffled the labels of cases and controls"
    alike_in = "the exposure" if isinstance(model, ExposureModel) else alike_in
    limits = [f"groups that were alike in {alike_in}"] if alike_in else []
    if design.get("strata", "none") != "none":
        limits.append("the given strata")
    return f"{action}, within {' and '.join(limits)}" if limits else action


@dataclass(frozen=True, eq=False)
class _ShuffledCalls:
    """A `GenotypeSource` in which each sample has the genotypes of its donor, and its own missing calls."""

    genotypes: Genotypes
    donors: Integers
    stand_ins: Integers
    n_snps: int
    n_samples: int

    def read(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        packed, step = np.empty((len(rows), -(-self.n_samples // 4)), np.uint8), _CALLS_AT_ONCE // self.n_samples + 1
        for start in range(0, len(rows), step):
            codes = self.genotypes.codes(rows[start : start + step])
            reassign_calls(codes, self.donors, self.stand_ins, shuffled := np.empty_like(codes))
            packed[start : start + step] = pack_bed(shuffled)
        return packed


def shuffled_study(data: Dataset, seed: int, number: int, strata: Integers | None) -> Dataset:
    """Permutation `number` of the study: the same trait and missing calls, with the genotypes of other samples."""
    strata = np.zeros(data.n_samples, np.int64) if strata is None else strata
    # The samples of a stratum stand in for one another in one random ring, so a called one is always reached.
    ring = np.argsort(strata, kind="stable")
    ring = shuffled_samples(strata, seed, 0)[ring]
    following = np.arange(1, len(ring) + 1)
    ends = np.cumsum(np.bincount(strata))
    following[ends - 1] = np.concatenate([[0], ends[:-1]])
    stand_ins = np.empty_like(ring)
    stand_ins[ring] = ring[following]
    source = _ShuffledCalls(
        data.genotypes, shuffled_samples(strata, seed, number), stand_ins, data.n_snps, data.n_samples
    )
    genotypes = Genotypes.of(source)
    if data.n_snps * data.n_samples <= _CALLS_IN_MEMORY:
        genotypes = Genotypes.from_bed(source.read(genotypes.rows), data.n_snps, data.n_samples)
    return replace(data, genotypes=genotypes, unnarrowed=None)
