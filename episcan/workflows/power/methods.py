"""The methods that a power study can compare, behind one interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.checks import check_choice
from episcan.data.dataset import Dataset
from episcan.data.hits import Record
from episcan.data.table import Texts
from episcan.defaults import (
    AUTO,
    DEFAULT_ALPHA,
    DEFAULT_ORDER,
    DEFAULT_SEARCH_PERMUTATIONS,
    DEFAULT_STATISTIC,
    NO_ADJUSTMENT,
)
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.judge import Judge, Standard
from episcan.methods.cmim import cmim
from episcan.methods.registry import SCAN, SEARCHES, search_function
from episcan.methods.scan.api import ii_scan
from episcan.methods.scan.plan import ScanPlan
from episcan.models.statistics import MDR, STATISTICS, Statistic
from episcan.simulate.design import StudyDesign
from episcan.simulate.study import Study
from episcan.wording import option

SnpSets = Sequence[Sequence[int]]


@dataclass(frozen=True, eq=False)
class MethodOptions:
    alpha: float = DEFAULT_ALPHA
    permutations: int | None = None
    """None takes Bonferroni's threshold where there is one, and otherwise 99 permutations."""
    order: int = DEFAULT_ORDER
    stat: str = DEFAULT_STATISTIC
    set1: NDArray[np.int64] | None = None
    set2: NDArray[np.int64] | None = None
    as_published: bool = False
    tests: int | None = None
    """If given, only the planted sets are judged, at the threshold of a scan with so many tests."""


@dataclass(frozen=True, eq=False)
class Trial:
    """What a method is told of one replicate."""

    data: Dataset
    wanted: int
    """How many SNPs of its ranking will be looked at."""
    order: int
    """How many SNPs an effect has."""
    seed: int
    options: MethodOptions
    runner: Runner
    exposure: NDArray[Any] | None = None
    """Under the model `exposure`, what the SNPs are to be tested against."""


@dataclass(frozen=True)
class Finding:
    """What a method found, as sets of SNP indices."""

    ranking: SnpSets
    """Best first."""
    associations: SnpSets = ()
    """Sets called associated with the trait at the family-wise threshold."""
    interactions: SnpSets = ()
    """Sets called interactions at that threshold."""
    tested: bool = True
    """False if the method had no threshold."""


Method = Callable[[Trial], Finding]


def _finding(ranking: SnpSets, sets: NDArray[np.int64], verdicts: Texts) -> Finding:
    associated, interacting = verdicts == "associated", (verdicts == "interaction") | (verdicts == "linked")
    return Finding(ranking, sets[associated].tolist(), sets[interacting].tolist())


@dataclass(frozen=True)
class Scan:
    stat: str | None = None
    order: int | None = None
    """A scan with an order of its own also ignores the candidate sets and the exposure."""

    def takes_exposure(self, design: StudyDesign) -> bool:
        return design.family == "exposure" and not self.order

    def order_in(self, design: StudyDesign, options: MethodOptions) -> int:
        return 1 if self.takes_exposure(design) else self.order or options.order

    def statistic(self, options: MethodOptions) -> Statistic:
        check_choice("stat", self.stat or options.stat, STATISTICS)
        return STATISTICS[self.stat or options.stat]

    def permutations(self, options: MethodOptions) -> int:
        if options.permutations is not None:
            return options.permutations
        return 0 if self.statistic(options).is_chi_square else DEFAULT_SEARCH_PERMUTATIONS

    def __call__(self, trial: Trial) -> Finding:
        options = trial.options
        result = ii_scan(
            trial.data,
            order=self.order or options.order,
            stat=self.statistic(options).name,
            least_rows=trial.wanted * trial.order,
            alpha=options.alpha,
            set1=None if self.order else options.set1,
            set2=None if self.order else options.set2,
            exposure=None if self.order else trial.exposure,
            permutations=self.permutations(options),
            seed=trial.seed,
            diagnostics=False,
            force=True,
            runner=trial.runner,
        )
        return _finding(result.sets.tolist(), result.sets, result.table["verdict"])

    def judge(self, trial: Trial, study: Study) -> Finding:
        """The verdicts that a scan with `options.tests` tests would give the sets within the planted effects."""
        options, runner, order = trial.options, trial.runner, self.order_in(study.design, trial.options)
        adjust = AUTO if study.design.has_genetic_structure else NO_ADJUSTMENT
        # Among so few SNPs, the polygenic ones would let the background explain far more than a genome's can.
        is_polygenic = np.isin(np.arange(study.n_snps), study.polygenic_snps)
        data = trial.data.without_snps({"polygenic": is_polygenic}) if study.polygenic_snps else trial.data
        stat, exposure = self.statistic(options).name, None if self.order else trial.exposure
        plan = ScanPlan.of(data, order, stat, None, None, None, (), 0, adjust, runner, exposure)
        plan = plan.with_background(None, options.alpha, runner)
        record = Record(statistic=plan.design.statistic.name, tests=options.tests or 1, alpha=options.alpha)
        judge = Judge(Standard.of(plan.model, order, record), runner, background=plan.background)
        sets = np.array([snps for each in study.planted for snps in combinations(sorted(each.snps), order)])
        tests = judge.standard.test(sets - np.cumsum(is_polygenic)[sets])
        return _finding((), sets, judge.columns(tests, patterns=False)["verdict"])


def _cmim(trial: Trial) -> Finding:
    picks = cmim(trial.data, trial.wanted)
    singles = picks["index"][:, None]
    return Finding(singles.tolist(), singles[picks["p_fwer"] <= trial.options.alpha].tolist())


@dataclass(frozen=True)
class Search:
    name: str
    as_published: bool = False

    def permutations(self, options: MethodOptions) -> int:
        return DEFAULT_SEARCH_PERMUTATIONS if options.permutations is None else options.permutations

    def __call__(self, trial: Trial) -> Finding:
        options = trial.options
        result = search_function(self.name)(
            trial.data,
            as_published=self.as_published or options.as_published,
            permutations=options.permutations,
            alpha=options.alpha,
            seed=trial.seed,
            runner=trial.runner,
            **SEARCHES[self.name].for_power_study(trial.order),
        )
        called = [snps for snps, passes in zip(result.sets, result.significant, strict=True) if passes]
        return Finding([[snp] for snp in result.ranking], called, tested=options.permutations != 0)


METHODS: dict[str, Method] = {
    SCAN: Scan(),
    "mi": Scan("ii", order=1),
    "cmim": _cmim,
    **{name: Search(name) for name in SEARCHES},
    **{f"{SCAN}:{stat}": Scan(stat) for stat in STATISTICS},
    **{f"{name}:published": Search(name, as_published=True) for name in SEARCHES},
}

_QUANTITATIVE_METHODS = [SCAN, "mi", *(f"{SCAN}:{stat}" for stat in STATISTICS if stat != MDR.name)]


def check_quantitative(names: Sequence[str], stat: str) -> None:
    """Refuse the built-in methods and the statistic that need cases and controls."""
    problem = f"needs cases and controls, and {option('samples')} asks for a quantitative trait"
    for name in names:
        if name.lower() not in _QUANTITATIVE_METHODS:
            raise UsageError(
                f"The method {name} {problem}. Choose from {', '.join(_QUANTITATIVE_METHODS)}, or give "
                f"{option('cases')} instead."
            )
    if stat == MDR.name:
        raise UsageError(f"{option('stat', stat)} {problem}. Choose another, or give {option('cases')} instead.")


def method_named(name: str) -> Method:
    if name.lower() not in METHODS:
        raise UsageError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name.lower()]
