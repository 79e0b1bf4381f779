"""A follow-up's result, and the tables that are made from it."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Table
from episcan.inference.clumping import best_first
from episcan.kernels.tables import Sets
from episcan.methods.scan.result import FORMATS, count_verdicts, strongest
from episcan.models.adjustment import Adjustment
from episcan.models.binary.effects import cell_effects
from episcan.models.design import UNITS
from episcan.wording import counted, tally

FOLLOW_UP_FORMATS = (
    FORMATS
    | {"lrt_unadjusted": FORMATS["lrt"]}
    | dict.fromkeys(("odds_ratio", "ci_low", "ci_high", "discovery_odds_ratio"), ".8g")
)

_NETWORK_COLUMNS = {
    "source": object,
    "interaction": object,
    "target": object,
    "pairs": int,
    "log10p": float,
    "snps": object,
}


@dataclass(frozen=True, eq=False)
class FollowUpResult:
    table: Table
    """A row for each row of the results, in their order."""
    tested: NDArray[np.intp]
    """The rows whose SNPs are all in use."""
    sets: Sets
    """For each of those, its SNPs' indices in the dataset."""
    adjustment: Adjustment
    standard: dict[str, Any]
    """The number of tests, the threshold and the lead SNPs."""
    is_replication: bool
    genes: dict[int, list[str]]
    """By SNP index, where a gene list was given."""

    def details(self) -> dict[str, Any]:
        """What the provenance record says of this follow-up."""
        counts = {"verdicts": count_verdicts(self.table["verdict"]), "loci": int(self.table["lead"].sum())}
        adjusted = {"covariates": self.adjustment.details()} if self.adjustment else {}
        return self.standard | counts | adjusted | {"replication": self.is_replication}

    def leads(self) -> Table:
        """The lead row of each clump, best first."""
        leads = self.table.take(self.table["lead"])
        return leads.take(np.argsort(leads["locus"]))

    def cells(self) -> Table:
        """The counts and the adjusted odds ratio of every genotype cell of every tested row."""
        return Table(cell_effects(self.adjustment, self.sets), FOLLOW_UP_FORMATS)

    def network(self) -> Table:
        """An edge for each two genes that interact, strongest first. A SNP in no gene stands for itself."""
        found, ids = self.table.take(self.tested), self.adjustment.data.snps.ids
        edges: dict[tuple[str, ...], list[Any]] = {}
        for row in best_first(found["verdict"], found["log10p"])[: np.count_nonzero(found["verdict"] == "interaction")]:
            snps = self.sets[row].tolist()
            nodes = [self.genes.get(snp) or [ids[snp]] for snp in snps]
            ends = (pair for two in itertools.combinations(nodes, 2) for pair in itertools.product(*two))
            for source, target in dict.fromkeys(tuple(sorted(pair)) for pair in ends):
                first = [source, "epistasis", target, 0, found["log10p"][row], ",".join(ids[snps])]
                edges.setdefault((source, target), first)[3] += 1
        columns = enumerate(_NETWORK_COLUMNS.items())
        return Table(
            {name: np.array([edge[at] for edge in edges.values()], kind) for at, (name, kind) in columns}, FORMATS
        )

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        table, standard = self.table, self.standard
        order, unit = standard["order"], UNITS[standard["order"]]
        sentences = [
            f"Refitted {len(self.tested):,} of {len(table):,} {unit}; the threshold of lrt is "
            f"{standard['lrt_threshold']:.4g} ({counted(standard['tests'], 'test')}, alpha {standard['alpha']:g}).",
            f"Verdicts: {tally(count_verdicts(table['verdict'])) or 'none'}.",
        ]
        if len(table):
            leads = count_verdicts(table["verdict"][table["lead"]])
            sentences.append(f"Clumped by LD, under their leads' verdicts: {tally(leads) or 'none'}.")
        if noted := np.count_nonzero(table["note"] != ""):
            sentences.append(f"Rows with a note: {noted:,}.")
        wanted = "association" if order == 1 else "interaction"
        found = table["verdict"] == ("associated" if order == 1 else "interaction")
        if self.is_replication:
            wanted, found = f"replicated {wanted}", table["replicated"]
        return [*sentences, strongest(table, found, wanted)]
