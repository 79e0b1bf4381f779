"""A power study, as a Python call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.checks import check_alpha
from episcan.data.snp_index import as_flags
from episcan.data.table import Table
from episcan.defaults import DEFAULT_ALPHA, DEFAULT_ORDER, DEFAULT_REPLICATES, DEFAULT_SEED, DEFAULT_STATISTIC
from episcan.engine.job import State
from episcan.engine.resources import Footprint, memory_limits
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.simulate.design import StudyDesign
from episcan.stats import Z_95, Floats
from episcan.wording import option
from episcan.workflows.power.grid import spelled_out
from episcan.workflows.power.job import PowerJob, Score
from episcan.workflows.power.methods import Method, MethodOptions, check_quantitative, method_named
from episcan.workflows.power.workers import WORKER_BYTES, Workers

_BYTES_A_SNP = 400
_SUMMARISED = {"power": "power", "past the threshold": "power_significant", "false positives": "false_positives"}


@dataclass(frozen=True, eq=False)
class PowerResult:
    table: Table
    """A row for each method and setting."""
    designs: list[StudyDesign]
    """The setting of each row."""
    alpha: float
    seconds: dict[str, float]
    """The mean time of a replicate's simulation and of each method."""

    def details(self) -> dict[str, Any]:
        """What the provenance record says of this study."""
        return {"alpha": self.alpha, "seconds_a_replicate": self.seconds}

    def summary(self) -> list[str]:
        """A sentence for each method."""
        sentences = []
        for method in dict.fromkeys(self.table["method"]):
            rows = self.table.take(self.table["method"] == method)
            parts = [
                f"{label} {_span(shares)}"
                for label, column in _SUMMARISED.items()
                if len(shares := rows[column][~np.isnan(rows[column])])
            ]
            sentences.append(f"{method}: {'; '.join(parts) or 'nothing planted, and nothing tested'}.")
        return sentences


def _span(shares: Floats) -> str:
    return " to ".join(dict.fromkeys([f"{shares.min():.0%}", f"{shares.max():.0%}"]))


def wilson_interval(successes: NDArray[Any], trials: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
    """The share of successes and the ends of its 95% score interval (Wilson 1927); NaN without trials."""
    n = np.where(trials > 0, trials, np.nan)
    share = successes / n
    centre = (successes + Z_95**2 / 2) / (n + Z_95**2)
    half = Z_95 * np.sqrt(n * share * (1 - share) + Z_95**2 / 4) / (n + Z_95**2)
    return share, np.maximum(np.round(centre - half, 12), 0), np.minimum(np.round(centre + half, 12), 1)


def _tabulate(job: PowerJob, state: State) -> Table:
    designs = job.designs * len(job.methods)
    counts = dict(zip(Score._fields, state["scores"].transpose(2, 1, 0).reshape(len(Score._fields), -1), strict=True))
    replicates = np.full(len(designs), job.replicates)
    asked = np.array([design.h2 for design in designs], float)
    reached = np.tile(state["h2"] / job.replicates, len(job.methods))
    reached[[design.counts is not None for design in designs]] = np.nan
    sizes = ["samples"] if designs[0].is_quantitative else ["cases", "controls"]
    columns: dict[str, NDArray[Any]] = {
        "method": np.repeat(np.array(list(job.methods), object), len(job.designs)),
        "model": np.array([design.model for design in designs], object),
        "h2": np.where(np.isnan(asked), reached, asked),
        "maf": np.array([design.maf for design in designs], float),
        **{name: np.array([getattr(design, name) for design in designs]) for name in sizes},
        "replicates": replicates,
    }
    power, low, high = wilson_interval(counts["all_first"], counts["effects"])
    others = {
        "any": wilson_interval(counts["any_first"], counts["effects"]),
        "significant": wilson_interval(counts["significant"], counts["effects"] * (counts["tested"] > 0)),
        "false": wilson_interval(counts["has_false_call"], counts["tested"]),
    }
    columns |= {"power": power, "power_any": others["any"][0], "power_significant": others["significant"][0]}
    columns |= {"ci_low": low, "ci_high": high, "false_positives": others["false"][0]}
    for name, (_, low, high) in others.items():
        columns |= {f"{name}_ci_low": low, f"{name}_ci_high": high}
    return Table(columns)


def _candidates(chosen: Sequence[int] | NDArray[Any] | None, n_snps: int, keyword: str) -> NDArray[np.int64] | None:
    if chosen is None:
        return None
    if not len(chosen) or np.min(chosen) < 0 or np.max(chosen) >= n_snps:
        raise UsageError(
            f"{option(keyword)} must hold from 1 to {n_snps:,} of the study's SNPs. Change it, or raise "
            f"{option('snps')}."
        )
    return np.flatnonzero(as_flags(chosen, n_snps, keyword))


def _run(job: PowerJob, runner: Runner, portable: bool) -> State:
    """Run a job, with worker processes where they can serve. Only built-in methods are sure to be `portable`."""
    largest = max(design.n_snps * (design.n_samples // 2 + _BYTES_A_SNP) for design in job.designs)
    runner.require_memory(Footprint(0, largest))
    room = min(limit.size - limit.used for limit in memory_limits())
    if runner.cluster or runner.threads == 1 or not portable or room < runner.threads * (WORKER_BYTES + largest):
        return runner.run(job)
    with Workers(job.replicate, job.size, runner.threads) as workers:
        # With two tiles in flight for each process, none waits for its next one.
        return replace(runner, threads=2 * runner.threads).run(replace(job, workers=workers))


def power(
    methods: str | Sequence[str] | Mapping[str, Method],
    designs: Sequence[StudyDesign],
    *,
    replicates: int = DEFAULT_REPLICATES,
    alpha: float = DEFAULT_ALPHA,
    permutations: int | None = None,
    order: int = DEFAULT_ORDER,
    stat: str = DEFAULT_STATISTIC,
    set1: Sequence[int] | NDArray[Any] | None = None,
    set2: Sequence[int] | NDArray[Any] | None = None,
    as_published: bool = False,
    seed: int = DEFAULT_SEED,
    runner: Runner | None = None,
) -> PowerResult:
    """Run each method, by name or as a function from `Trial` to `Finding`, on the same replicates of each design.

    `order`, `stat` and the sets are the scan's. The sets are SNP indices; the first SNP of each effect is planted in
    `set1`, and the second in `set2`.
    """
    if replicates < 1 or not methods or not designs:
        raise UsageError("A power study needs at least one method, one design and one replicate.")
    check_alpha(alpha)
    if set2 is not None and set1 is None:
        raise UsageError(f"{option('set2')} needs {option('set1')}.")
    methods = [methods] if isinstance(methods, str) else methods
    named = dict(methods) if isinstance(methods, Mapping) else {name: method_named(name) for name in methods}
    if len({design.is_quantitative for design in designs}) > 1:
        raise UsageError("Some designs are quantitative and some have cases and controls. Run a power study for each.")
    if designs[0].is_quantitative:
        check_quantitative([] if isinstance(methods, Mapping) else methods, stat)
    settings, runner = list(dict.fromkeys(map(spelled_out, designs))), runner or Runner()
    fewest = min(design.n_snps for design in settings)
    sets = _candidates(set1, fewest, "set1"), _candidates(set2, fewest, "set2")
    job = PowerJob(
        settings, named, MethodOptions(alpha, permutations, order, stat, *sets, as_published), replicates, seed
    )
    state = _run(job, runner, portable=not isinstance(methods, Mapping))
    seconds = dict(zip(["simulation", *named], np.round(state["seconds"] / job.size, 6).tolist(), strict=True))
    return PowerResult(_tabulate(job, state), settings * len(named), alpha, seconds)
