"""Tests of SNP sets given lead SNPs. Samples that agree at every lead form a stratum, and are fitted as one."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.cholesky import factor, solve_lower
from episcan.kernels.grouped_logistic import END, Design, Floats, fit, genotype_design
from episcan.kernels.jit import helper, kernel
from episcan.kernels.packing import Integers, Words
from episcan.kernels.tables import Sets

_START_TOLERANCE = 1e-2


@helper
def _code(planes: Words, snp: int, sample: int) -> Any:
    word, bit = np.uint64(sample >> 6), np.uint64(sample & 63)
    return np.int64((planes[snp, 0, word] >> bit & ONE) + (planes[snp, 1, word] >> bit & ONE) * np.uint64(2))


@kernel
def _fit_leads(design: Design, counts: Floats, beta: Floats) -> None:
    size = len(beta)
    fit(design, counts, len(design), size, beta, _START_TOLERANCE, np.empty((size, size)), np.empty((2, size)))


@kernel
def _test_sets(
    planes: Words,
    sets: Sets,
    terms: Design,
    lower_terms: int,
    all_terms: int,
    samples: Integers,
    starts: Integers,
    status: NDArray[np.uint8],
    leads: Design,
    lead_beta: Floats,
    tolerance: float,
    out: Floats,
) -> None:
    base, most_cells = len(lead_beta), min(len(samples), len(leads) * len(terms))
    size = base + all_terms
    design, counts = np.empty((most_cells, leads.shape[1] + terms.shape[1]), np.uint32), np.empty((most_cells, 2))
    beta, information, work = np.empty(size), np.empty((size, size)), np.empty((2, size))
    table = np.zeros((len(terms) + 1, 2))
    for row in range(len(sets)):
        cells = 0
        for stratum in range(len(leads)):
            for at in range(starts[stratum], starts[stratum + 1]):
                cell, uncalled = 0, False
                for position in range(sets.shape[1]):
                    code = _code(planes, sets[row, position], samples[at])
                    cell, uncalled = cell * 3 + code, uncalled | (code == 3)
                table[len(terms) if uncalled else cell, status[at]] += 1
            for cell in range(len(terms)):
                if table[cell, 0] + table[cell, 1]:
                    counts[cells, 0], counts[cells, 1] = table[cell, 0], table[cell, 1]
                    table[cell, 0] = table[cell, 1] = 0
                    held = 0
                    while leads[stratum, held] < END:
                        design[cells, held] = leads[stratum, held]
                        held += 1
                    for k in range(terms.shape[1]):
                        design[cells, held + k] = terms[cell, k] + base
                    cells += 1
        for k in range(size):
            beta[k] = lead_beta[k] if k < base else 0.0
        reduced, _ = fit(design, counts, cells, base + lower_terms, beta, tolerance, information, work)
        full, _ = fit(design, counts, cells, size, beta, tolerance, information, work)
        out[row] = max(0.0, reduced - full)


@kernel
def _score_snps(
    planes: Words,
    strata: Integers,
    status: NDArray[np.uint8],
    leads: Design,
    lead_beta: Floats,
    sizes: Integers,
    out: Floats,
) -> None:
    base = len(lead_beta)
    risk, information = np.empty(len(leads)), np.zeros((base, base))
    for stratum in range(len(leads)):
        terms, logit = 0, 0.0
        while leads[stratum, terms] < END:
            logit += lead_beta[leads[stratum, terms]]
            terms += 1
        risk[stratum] = 1 / (1 + math.exp(-logit))
        for k in range(terms):
            for j in range(k + 1):
                information[leads[stratum, k], leads[stratum, j]] += (
                    sizes[stratum] * risk[stratum] * (1 - risk[stratum])
                )
    factor(information, base)
    members, cross = np.zeros(len(leads)), np.empty((3, base))
    own, score = np.empty((3, 3)), np.empty(3)
    for snp in range(len(planes)):
        # Missing calls come first, so that the two genotype terms are tested given them.
        for term in range(3):
            score[term] = own[term, term] = 0
            for k in range(base):
                cross[term, k] = 0
            for w in range(planes.shape[2]):
                low, high = planes[snp, 0, w], planes[snp, 1, w]
                word = low & high if term == 0 else low & ~high if term == 1 else high & ~low
                while word:
                    sample = np.uint64(w * 64 + lowest_bit(word))
                    word &= word - ONE
                    members[np.uint64(strata[sample])] += 1
                    score[term] += status[sample]
            for stratum in range(len(leads)):
                if members[stratum]:
                    weight = members[stratum] * risk[stratum] * (1 - risk[stratum])
                    score[term] -= members[stratum] * risk[stratum]
                    own[term, term] += weight
                    members[stratum], k = 0, 0
                    while leads[stratum, k] < END:
                        cross[term, leads[stratum, k]] += weight
                        k += 1
            # The ridge keeps a term that the leads explain from scoring on rounding error.
            own[term, term] += 1e-3 - solve_lower(information, base, cross[term])
            for other in range(term):
                own[term, other] = 0
                for k in range(base):
                    own[term, other] -= cross[term, k] * cross[other, k]
        factor(own, 3)
        out[snp] = solve_lower(own, 3, score) - score[0] ** 2


@dataclass(frozen=True, eq=False)
class LeadModel:
    """The logistic model of status on some lead SNPs, each a factor whose missing calls are a level."""

    strata: Integers
    status: NDArray[np.uint8]
    design: Design
    beta: Floats

    @classmethod
    def fitted(cls, codes: NDArray[np.uint8], is_case: NDArray[np.bool_]) -> Self:
        """Fit the model to the leads' genotype codes [lead, sample]."""
        strata = np.zeros(len(is_case), np.int64)
        parameters, size = np.full((len(is_case), len(codes) + 2), END, np.uint32), 1
        parameters[:, 0] = 0
        for lead, column in enumerate(codes):
            strata = np.unique(strata * 4 + column, return_inverse=True)[1]
            sizes = np.bincount(column, minlength=4)
            # With the commonest level as the baseline, most entries of the design are absent.
            for level in np.argsort(-sizes, kind="stable")[1 : np.count_nonzero(sizes)]:
                parameters[column == level, lead + 1] = size
                size += 1
        design = np.sort(parameters[np.unique(strata, return_index=True)[1]], axis=1)
        status, beta = is_case.astype(np.uint8), np.zeros(size)
        _fit_leads(design, np.bincount(strata * 2 + status, minlength=2 * len(design)).reshape(-1, 2) * 1.0, beta)
        return cls(strata, status, design, beta)

    def likelihood_ratio(self, planes: Words, sets: Sets, tolerance: float = 1e-8) -> Floats:
        """The test of each set's highest-order term, with the leads in both models."""
        samples = np.argsort(self.strata, kind="stable")
        starts = np.searchsorted(self.strata[samples], np.arange(len(self.design) + 1))
        out = np.empty(len(sets))
        design = genotype_design(sets.shape[1])
        _test_sets(planes, sets, *design, samples, starts, self.status[samples], self.design, self.beta, tolerance, out)
        return out

    def score_test(self, planes: Words) -> Floats:
        """Each SNP's 2-df score statistic given the leads: a quick guide to its likelihood ratio."""
        out = np.empty(len(planes))
        _score_snps(planes, self.strata, self.status, self.design, self.beta, np.bincount(self.strata), out)
        return out
