"""A search's rules as the sets of SNPs that a follow-up refits."""

import logging
import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from episcan.checks import check_range
from episcan.data.dataset import Dataset
from episcan.data.hits import UNITS, Hits
from episcan.data.table import Table
from episcan.inference.verdicts import Verdict
from episcan.models.statistics import LRT
from episcan.wording import option

_log = logging.getLogger("episcan")


def _interacting_orders(hits: Hits, data: Dataset) -> list[int]:
    """The sizes of the sets in which the search found an interaction, that of its best rule first."""
    columns = hits.table.columns
    rows = zip(columns.get("verdict", ()), columns.get("interaction_snps", ()), strict=False)
    sizes = (len(data.index.split_list(snps)) for verdict, snps in rows if verdict == Verdict.INTERACTION.label)
    return [size for size in dict.fromkeys(sizes) if size in UNITS]


def sets_of_rules(hits: Hits, data: Dataset, order: int | None) -> Hits:
    """Every set of `order` SNPs that share a rule, held to the threshold of all the sets that the search chose from.

    By default, the order is that of the search's best interaction, or else 2; or 1 if no rule has two SNPs.
    """
    if order is None:
        order, *others = _interacting_orders(hits, data) or [min(2, max(map(len, hits.snps), default=2))]
        for other in others:
            _log.warning(
                f"The search also found {UNITS[other]} that interact. For those, give {option('order', other)}."
            )
    check_range("order", order, 1, max(UNITS))
    _log.info(f"Following up the {UNITS[order]} within the search's rules.")
    distinct: dict[frozenset[str], tuple[str, ...]] = {}
    for snps in (snps for rule in hits.snps for snps in combinations(rule, order)):
        distinct.setdefault(frozenset(snps), snps)
    sets = list(distinct.values())
    table = Table({f"snp{at + 1}": np.array([snps[at] for snps in sets], object) for at in range(order)})
    record = replace(hits.record, statistic=LRT.name, tests=math.comb(hits.record.searched_snps, order), permutations=0)
    return Hits(table=table, snps=sets, record=record, provenance=hits.provenance, name=hits.name)
