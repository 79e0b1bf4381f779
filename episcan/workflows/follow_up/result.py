"""A follow-up's result, and the tables that are made from it."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import UNITS, Hits
from episcan.data.table import Columns, Table
from episcan.inference.clumping import best_first
from episcan.inference.conclusions import counted_loci, nothing_found, verdict_sentences
from episcan.inference.judge import FORMATS
from episcan.inference.verdicts import Verdict, conclusion, count_verdicts
from episcan.kernels.tables import Sets, cell_genotypes
from episcan.methods.scan.result import (
    THRESHOLD_FIELDS,
    against_exposure,
    near_miss_sentences,
    rows_sentence,
    shared_details,
    study_sentences,
    unlisted_sentences,
)
from episcan.models.base import TraitModel
from episcan.models.exposure.base import ExposureModel
from episcan.wording import agreeing, counted

_NETWORK_COLUMNS = {
    "source": object,
    "interaction": object,
    "target": object,
    "pairs": int,
    "log10p": float,
    "snps": object,
}


def formats_of(model: TraitModel) -> dict[str, str]:
    """How the columns of a follow-up are written."""
    effect = model.effect.column
    return FORMATS | dict.fromkeys((effect, "beta", "mean", "se", "ci_low", "ci_high", f"discovery_{effect}"), ".8g")


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowUpResult(Hits):
    """A row for each row of the hits that were followed up, in their order."""

    tested: NDArray[np.intp]
    """The rows whose SNPs are all in use."""
    sets: Sets
    """For each of those, its SNPs' indices in the dataset."""
    model: TraitModel
    genes: dict[int, list[str]]
    """By SNP index, where a gene list was given."""

    def details(self) -> dict[str, Any]:
        """What FILE.json says of this follow-up."""
        details = {"order": self.order, **self.record.entries(*THRESHOLD_FIELDS, "scan")}
        details |= {"verdicts": count_verdicts(self.table["verdict"]), "loci": int(self.table["is_index"].sum())}
        return (
            details
            | self.record.entries("replication", "cut", "samples_used", "trait_sd")
            | shared_details(self.record)
        )

    def index_rows(self) -> Table:
        """The best row of each clump, with the best clump first."""
        rows = self.table.take(self.table["is_index"])
        return rows.take(np.argsort(rows["locus"]))

    leads = index_rows
    """Its name in release 0.1.0."""

    def cells(self) -> Table:
        """The trait, adjusted for the covariates, in every genotype cell of every tested row."""
        data, genotypes = self.model.data, cell_genotypes(self.order)
        groups = self.model.exposure.groups().levels if isinstance(self.model, ExposureModel) else []
        genotypes = np.tile(genotypes, (len(groups) or 1, 1))
        levels = {snp: data.genotype_names(snp) for snp in np.unique(self.sets).tolist()}
        columns: Columns = {
            f"snp{at + 1}": data.snps.ids[snps].repeat(len(genotypes)) for at, snps in enumerate(self.sets.T)
        }
        for at, snps in enumerate(self.sets.T):
            names = np.array([levels[snp] for snp in snps.tolist()], object).reshape(-1, 3)
            columns[f"genotype{at + 1}"] = names[:, genotypes[:, at]]
        if groups:
            columns["exposure"] = np.tile(np.array(groups, object).repeat(3), len(self.sets))
        columns |= self.model.cell_effects(self.sets)
        return Table({name: values.ravel() for name, values in columns.items()}, formats_of(self.model))

    def network(self) -> Table:
        """An edge for each two genes that interact, strongest first. A SNP in no gene stands for itself."""
        found, ids = self.table.take(self.tested), self.model.data.snps.ids
        kind = "exposure" if self.exposure else "epistasis"
        edges: dict[tuple[str, ...], list[Any]] = {}
        for row in best_first(found["verdict"], found["log10p"])[: np.count_nonzero(found["verdict"] == "interaction")]:
            snps = self.sets[row].tolist()
            nodes = [self.genes.get(snp) or [ids[snp]] for snp in snps] + ([[self.exposure]] if self.exposure else [])
            ends = (pair for two in itertools.combinations(nodes, 2) for pair in itertools.product(*two))
            for source, target in dict.fromkeys(tuple(sorted(pair)) for pair in ends):
                first = [source, kind, target, 0, found["log10p"][row], ",".join(ids[snps])]
                edges.setdefault((source, target), first)[3] += 1
        columns = enumerate(_NETWORK_COLUMNS.items())
        return Table(
            {name: np.array([edge[at] for edge in edges.values()], kind) for at, (name, kind) in columns}, FORMATS
        )

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        table, record, sought = self.table, self.record, Verdict.sought(self.order, self.exposure)
        sentences = [
            f"Refitted {len(self.tested):,} of {counted(len(table), UNITS[self.order])}{against_exposure(record)}; "
            f"the threshold of lrt is {record.lrt_threshold:.4g} ({counted(record.tests, 'test')}, alpha "
            f"{record.alpha:g}).",
            *study_sentences(record, self.order),
            rows_sentence(table),
        ]
        counts = count_verdicts(table["verdict"])
        sentences += verdict_sentences(counts, sought) + near_miss_sentences(table, record)
        if noted := int(np.count_nonzero(table["note"] != "")):
            sentences.append(f"{agreeing(noted, 'row has', 'rows have')} a remark in the column note.")
        noun, found = sought.noun, table["verdict"] == sought.label
        if record.replication:
            noun, found = f"replicated {noun}", table["replicated"]
        if found.sum() > 1:
            loci = counted_loci(len(np.unique(table["locus"][found])), self.order)
            sentences.append(f"SNPs in LD count as one locus, so the {counted(int(found.sum()), noun)} lie at {loci}.")
        if found.any() or not record.unlisted:
            sentences.append(conclusion(table, found, noun, self.model.effect))
        if not found.any() and not record.unlisted and len(self.tested):
            sentences.append(nothing_found(record, self.order, counts, record.tests))
        return sentences + unlisted_sentences(record, sought, found.any())
