"""Fleuret's (2004) greedy selection by conditional mutual information."""

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.data.table import Table
from episcan.errors import UsageError
from episcan.kernels.tables import joint_g
from episcan.models.binary.tables import count_tables
from episcan.stats import Floats, chi2_log10p, p_from_log10p


def _g_given(data: Dataset, picked: int) -> Floats:
    """For each SNP, 2 n ln 2 I(SNP; status | picked) over the samples called at both."""
    counts = count_tables(data, np.column_stack([np.full(data.n_snps, picked), np.arange(data.n_snps)]))
    return joint_g(counts) - joint_g(counts[:, 0::3] + counts[:, 1::3] + counts[:, 2::3])


def cmim(data: Dataset, count: int) -> Table:
    """Pick `count` SNPs, each with the most information about the status that no single earlier pick holds.

    `g` is that information as a G statistic. It never exceeds the SNP's own, so `p_fwer`, which is Bonferroni's
    on chi-square(2), is conservative.
    """
    if count < 1:
        raise UsageError(f"The number of SNPs to pick must be at least 1, not {count}.")
    data.require_trait()
    scores = joint_g(np.ascontiguousarray(data.counts[:, :, :MISSING].transpose(0, 2, 1)))
    picks: list[int] = []
    g = np.empty(min(count, data.n_snps))
    for step in range(len(g)):
        if picks:
            scores = np.minimum(scores, np.maximum(_g_given(data, picks[-1]), 0))
        picks.append(int(scores.argmax()))
        g[step], scores[picks[-1]] = scores[picks[-1]], -np.inf
    p_fwer = p_from_log10p(chi2_log10p(g, 2) - np.log10(data.n_snps))
    return Table({"snp": data.snps.ids[picks], "index": np.array(picks), "g": g, "p_fwer": p_fwer})
