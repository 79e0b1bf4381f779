"""Which SNPs of a rule its risk grid shows, and in which of their genotype cells the rule holds."""

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import UNITS
from episcan.errors import DataError
from episcan.io.rules.file import parse_rule
from episcan.kernels.tables import cell_genotypes
from episcan.workflows.alignment import align
from episcan.workflows.report.findings import Findings


def grid_snps(findings: Findings, row: int) -> tuple[int, ...]:
    """All the SNPs of a row or, if they are too many to draw, those of the set that gave a rule its verdict."""
    snps, index = findings.sets[row], findings.data.index
    if len(snps) in UNITS:
        return snps
    names = findings.rows["interaction_snps"][row] if "interaction_snps" in findings.rows.columns else ""
    return tuple(snp for snp in snps if snp in map(index.find, index.split_list(names)))[: max(UNITS)]


def cells_of_rule(findings: Findings, row: int) -> NDArray[np.bool_]:
    """Flag the cells of a row's grid in which its rule holds, whatever the genotypes of any SNPs that are not drawn."""
    snps, rule = grid_snps(findings, row), parse_rule(findings.rows["rule"][row])
    genotypes = cell_genotypes(len(snps))
    try:
        matches = align(rule.loci, findings.data)
    except DataError:
        # The same cohort in a file without alleles still has its grid, though no cell can be framed.
        matches = {}
    copies = {
        locus: abs(2 * match.is_swapped - genotypes[:, snps.index(match.snp)])
        for locus, match in matches.items()
        if match.snp in snps
    }
    holds = np.zeros(len(genotypes), bool)
    for term in (term for term in rule.terms if all(test.locus in copies for test in term)):
        holds |= np.all([np.isin(copies[test.locus], list(test.copies)) for test in term], axis=0)
    return holds
