"""The estimates of a power study, as a table and in words."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Columns, Table
from episcan.simulate.design import StudyDesign
from episcan.stats import Z_95, Floats
from episcan.wording import counted, option
from episcan.workflows.power.grid import setting_of, sizes_of
from episcan.workflows.power.job import Score

NONCENTRAL, SIMULATION = "noncentral", "simulation"

_SUMMARISED = {
    "effects past the threshold": "power_significant",
    "expected from theory": "power_expected",
    "ranked first": "power",
    "studies with a false positive": "false_positives",
}
_SIZES_NAMED = 10


@dataclass(frozen=True)
class Estimate:
    """What is known of one method in one setting."""

    method: str
    design: StudyDesign
    replicates: int
    score: Score
    """The sum over the replicates."""
    h2: float
    """The mean of the planted effects."""
    tests: int | None = None
    noncentrality: float = math.nan
    expected: float = math.nan
    """The power by the noncentral chi-square."""
    target: float = math.nan
    size_from: str = ""
    """How the size for the `target` was found. Empty if none was."""

    @property
    def has_size(self) -> bool:
        return math.isnan(self.target) or bool(self.size_from)


@dataclass(frozen=True, eq=False)
class PowerResult:
    table: Table
    """A row for each method and setting."""
    designs: list[StudyDesign]
    """The setting of each row."""
    alpha: float
    seconds: dict[str, float]
    """The mean time of a replicate's simulation and of each method."""

    @property
    def has_targets(self) -> bool:
        """Whether the sample sizes were sought rather than given."""
        return not np.isnan(self.table["target_power"]).all()

    def details(self) -> dict[str, Any]:
        """What the provenance record says of this study."""
        return {"alpha": self.alpha, "seconds_a_replicate": self.seconds}

    def summary(self) -> list[str]:
        """A sentence for each method, or for each sample size that was sought."""
        if self.has_targets:
            sentences = list(map(_needed_size, self.table.take(slice(_SIZES_NAMED)).rows(), self.designs))
            return sentences + (
                [f"The table has all {len(self.table):,} sizes."] if len(self.table) > _SIZES_NAMED else []
            )
        sentences = []
        for method in dict.fromkeys(self.table["method"]):
            rows = self.table.take(self.table["method"] == method)
            parts = [
                f"{label} {_span(shares)}"
                for label, column in _SUMMARISED.items()
                if len(shares := rows[column][~np.isnan(rows[column])])
            ]
            at = _at_tests(rows["tests"][0])
            sentences.append(f"{method}{at}: {'; '.join(parts) or 'nothing planted, and nothing tested'}.")
        return sentences


def _span(shares: Floats) -> str:
    return " to ".join(dict.fromkeys([f"{shares.min():.0%}", f"{shares.max():.0%}"]))


def _at_tests(tests: float) -> str:
    return "" if math.isnan(tests) else f" at {tests:,.6g} {'test' if tests == 1 else 'tests'}"


def _needed_size(row: dict[str, Any], design: StudyDesign) -> str:
    start = f"{row['method']}{_at_tests(row['tests'])}; {setting_of(design)}: {100 * row['target_power']:g}% power"
    if not row["size_from"]:
        advice = f" Another {option('stat')} or {option('order')} may see more of this effect." if design.plants else ""
        return f"{start} is out of reach.{advice}"
    way = "the noncentral chi-square" if row["size_from"] == NONCENTRAL else "simulation"
    return (
        f"{start} needs {sizes_of(design)}, by {way}. At that size, the power in "
        f"{counted(row['replicates'], 'replicate')} is {row['power_significant']:.0%} "
        f"({row['significant_ci_low']:.0%} to {row['significant_ci_high']:.0%})."
    )


def wilson_interval(successes: NDArray[Any], trials: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
    """The share of successes and the ends of its 95% score interval (Wilson 1927); NaN without trials."""
    n = np.where(trials > 0, trials, np.nan)
    share = successes / n
    centre = (successes + Z_95**2 / 2) / (n + Z_95**2)
    half = Z_95 * np.sqrt(n * share * (1 - share) + Z_95**2 / 4) / (n + Z_95**2)
    return share, np.maximum(np.round(centre - half, 12), 0), np.minimum(np.round(centre + half, 12), 1)


def tabulate(estimates: list[Estimate]) -> Table:
    def column(name: str, kind: type = float) -> NDArray[Any]:
        return np.array([getattr(estimate, name) for estimate in estimates], kind)

    def of_designs(name: str, kind: type = float) -> NDArray[Any]:
        return np.array([getattr(estimate.design, name) for estimate in estimates], kind)

    counts = dict(zip(Score._fields, column("score", int).T, strict=True))
    plants, has_size = of_designs("plants", bool), column("has_size", bool)
    h2 = np.where(np.isnan(of_designs("h2")), column("h2"), of_designs("h2"))
    sizes = ["samples"] if estimates[0].design.is_quantitative else ["cases", "controls"]
    columns: Columns = {
        "method": column("method", object),
        "model": of_designs("model", object),
        "h2": np.where([estimate.design.counts is None for estimate in estimates], h2, np.nan),
        "maf": of_designs("maf"),
        **{
            name: of_designs(name, int) if has_size.all() else np.where(has_size, of_designs(name), np.nan)
            for name in sizes
        },
        "replicates": column("replicates", int),
    }
    power, low, high = wilson_interval(counts["all_first"], counts["all_at_stake"])
    others = {
        "any": wilson_interval(counts["any_first"], counts["any_at_stake"]),
        "significant": wilson_interval(counts["significant"], counts["effects"] * (counts["tested"] > 0)),
        "false": wilson_interval(counts["has_false_call"], counts["could_call_falsely"]),
    }
    columns |= {"power": power, "power_any": others["any"][0], "power_significant": others["significant"][0]}
    columns |= {"ci_low": low, "ci_high": high, "false_positives": others["false"][0]}
    for name, (_, low, high) in others.items():
        columns |= {f"{name}_ci_low": low, f"{name}_ci_high": high}
    columns |= {"odds_ratio": of_designs("odds_ratio"), "tag_r2": np.where(plants, of_designs("tag_r2"), np.nan)}
    columns |= {
        "tests": column("tests"),
        "noncentrality": column("noncentrality"),
        "power_expected": column("expected"),
    }
    columns |= {"target_power": column("target"), "size_from": column("size_from", object)}
    return Table(columns, dict.fromkeys([*sizes, "tests"], ".0f"))
