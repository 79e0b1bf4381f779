"""What a search returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import Hits
from episcan.data.rules import Rule
from episcan.data.table import Table
from episcan.inference.conclusions import NO_RULE_FOUND
from episcan.inference.verdicts import Verdict, count_verdicts
from episcan.wording import counted


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchResult(Hits):
    """A row for each rule, best first."""

    rules: list[Rule]
    sets: list[tuple[int, ...]]
    """Each rule's SNPs, as indices into the dataset."""
    ranking: list[int]
    """SNP indices, strongest first: by GEARM's signals, or else as the rules name them."""
    scanned_orders: list[int]
    """The sizes of which every set of SNPs was tried."""
    searched_samples: int
    notes: list[str]
    """Sentences on how the search was run."""
    signals: Table | None = None

    @property
    def significant(self) -> NDArray[np.bool_]:
        return np.asarray(self.table["p_search"] <= self.record.alpha + 1e-12)

    @property
    def cv_accuracy(self) -> float | None:
        """Of the best rule."""
        values = self.table.columns.get("cv_accuracy", np.empty(0))
        return float(values[0]) if len(values) and not np.isnan(values[0]) else None

    def with_columns(self, **columns: NDArray[Any]) -> "SearchResult":
        """The result with a method's own columns, which stand before those of the verdict."""
        own = list(self.table.columns.items())
        place = list(self.table.columns).index("p_interaction")
        return replace(self, table=replace(self.table, columns=dict(own[:place]) | columns | dict(own[place:])))

    def details(self) -> dict[str, Any]:
        """What FILE.json says of this search."""
        details = self.record.entries("method") | {"as_published": self.record.options["as_published"]}
        details |= self.record.entries("options", "alpha", "permutations", "permuted")
        details |= {"significant": int(self.significant.sum()), "cv_accuracy": self.cv_accuracy}
        details |= {"verdicts": count_verdicts(self.table["verdict"]), "scanned_orders": self.scanned_orders}
        details |= {"searched_samples": self.searched_samples}
        return details | self.record.entries("searched_snps", "covariates", "fingerprint")

    def remarks(self) -> list[str]:
        """For each rule, a line of its figures."""
        names = ("sensitivity", "specificity", "ppv", "npv", "odds_ratio", "cv_accuracy", "p_search")
        return [
            ", ".join(f"{name} {row[name]:.3g}" for name in names if not np.isnan(row.get(name, np.nan)))
            + f", verdict {row['verdict']}"
            for row in self.table.rows()
        ]

    def summary(self) -> list[str]:
        """The result in a few lines, of which the first says whether anything is significant."""
        if not self.rules:
            return ["The search found no rule that tells cases from controls.", NO_RULE_FOUND, *self.notes]
        best, (first_line, *lines) = next(self.table.rows()), self.rules[0].lines()
        sentences = [self._significance(best), *self._interaction(best)]
        if self.record.permutations and not self.significant.any():
            sentences.append(NO_RULE_FOUND)
        sentences.append(f"Best rule: {first_line}")
        sentences += [f"           {line}" for line in lines]
        if "complement" in best:
            sentences.append(f"Its complement: {best['complement']}")
        names = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}
        if figures := [f"{label} {best[name]:.1%}" for name, label in names.items() if not np.isnan(best[name])]:
            sentences.append(f"On the samples that chose it: {', '.join(figures)}.")
        if self.cv_accuracy is not None:
            sentences.append(f"Balanced accuracy on held-out folds: {self.cv_accuracy:.1%}, where chance is 50%.")
        return sentences + self.notes

    def _significance(self, best: dict[str, Any]) -> str:
        if not self.record.permutations:
            return "Significance was not tested: p_nominal ignores the search, and is far too small."
        if count := int(self.significant.sum()):
            outcome = f"Significant at {self.record.alpha:g}: {count:,} of {counted(len(self.rules), 'rule')}"
        else:
            outcome = f"No rule is significant at {self.record.alpha:g}"
        evidence = f"p_search {best['p_search']:.3g}, from {counted(self.record.permutations, 'shuffled search')}"
        return f"{outcome} (the best has {evidence})."

    def _interaction(self, best: dict[str, Any]) -> list[str]:
        """Whether the best rule is epistasis, and which other rule is if it is not."""
        for number, row in enumerate(self.table.rows(), 1):
            if row["verdict"] == Verdict.INTERACTION.label:
                found = f"holds an interaction: {row['interaction_snps']} (p {row['p_interaction']:.2g})."
                if number == 1:
                    return [f"The best rule {found}"]
                return [f"The best rule has the verdict {best['verdict']}, but rule {number} {found}"]
        cause = f", explained by {best['explained_by']}" if best["explained_by"] else ""
        return [f"No rule holds an interaction; the best has the verdict {best['verdict']}{cause}."]
