"""What a search returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import Hits
from episcan.data.rules import Rule
from episcan.data.table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchResult(Hits):
    """A row for each rule, best first."""

    rules: list[Rule]
    sets: list[tuple[int, ...]]
    """Each rule's SNPs, as indices into the dataset."""
    ranking: list[int]
    """SNP indices, strongest first: by GEARM's signals, or else as the rules name them."""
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
        return replace(self, table=replace(self.table, columns=self.table.columns | columns))

    def details(self) -> dict[str, Any]:
        """What FILE.json says of this search."""
        details = self.record.entries("method") | {"as_published": self.record.options["as_published"]}
        details |= self.record.entries("options", "alpha", "permutations")
        details |= {"significant": int(self.significant.sum()), "cv_accuracy": self.cv_accuracy}
        return details | self.record.entries("fingerprint")

    def remarks(self) -> list[str]:
        """For each rule, a line of its figures."""
        names = ("sensitivity", "specificity", "ppv", "npv", "odds_ratio", "cv_accuracy", "p_search")
        return [
            ", ".join(f"{name} {row[name]:.3g}" for name in names if not np.isnan(row.get(name, np.nan)))
            for row in self.table.rows()
        ]

    def summary(self) -> list[str]:
        if not self.rules:
            return ["The search found no rule that tells cases from controls."]
        best = next(self.table.rows())
        sentences = [f"Best rule: {best['rule']}"]
        if "complement" in best:
            sentences.append(f"Its complement: {best['complement']}")
        names = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}
        if figures := [f"{label} {best[name]:.1%}" for name, label in names.items() if not np.isnan(best[name])]:
            sentences.append(f"On the samples that chose it: {', '.join(figures)}.")
        if self.cv_accuracy is not None:
            sentences.append(f"Balanced accuracy on held-out folds: {self.cv_accuracy:.1%}, where chance is 50%.")
        if not self.record.permutations:
            return [*sentences, "Significance was not tested: p_nominal ignores the search, and is far too small."]
        evidence = f"p_search {best['p_search']:.3g}, from {self.record.permutations:,} shuffled searches"
        if count := int(self.significant.sum()):
            verdict = f"Significant at {self.record.alpha:g}: {count:,} of {len(self.rules):,} rules"
        else:
            verdict = f"No rule is significant at {self.record.alpha:g}"
        return [*sentences, f"{verdict} (the best has {evidence})."]
