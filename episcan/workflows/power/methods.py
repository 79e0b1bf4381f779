"""The methods that a power study can compare, behind one interface."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.checks import check_choice
from episcan.data.dataset import Dataset
from episcan.defaults import (
    DEFAULT_ALPHA,
    DEFAULT_ORDER,
    DEFAULT_SEARCH_PERMUTATIONS,
    DEFAULT_STATISTIC,
)
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.methods.cmim import cmim
from episcan.methods.registry import SCAN, SEARCHES, search_function
from episcan.methods.scan.api import ii_scan
from episcan.models.statistics import MDR, STATISTICS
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


def _scan(trial: Trial, stat: str | None = None, order: int | None = None) -> Finding:
    options = trial.options
    stat, permutations = stat or options.stat, options.permutations
    check_choice("stat", stat, STATISTICS)
    if permutations is None:
        permutations = 0 if STATISTICS[stat].is_chi_square else DEFAULT_SEARCH_PERMUTATIONS
    result = ii_scan(
        trial.data,
        order=order or options.order,
        stat=stat,
        least_rows=trial.wanted * trial.order,
        alpha=options.alpha,
        set1=None if order else options.set1,
        set2=None if order else options.set2,
        permutations=permutations,
        seed=trial.seed,
        diagnostics=False,
        force=True,
        runner=trial.runner,
    )
    verdicts = result.table["verdict"]
    associated, interacting = verdicts == "associated", (verdicts == "interaction") | (verdicts == "linked")
    return Finding(result.sets.tolist(), result.sets[associated].tolist(), result.sets[interacting].tolist())


def _cmim(trial: Trial) -> Finding:
    picks = cmim(trial.data, trial.wanted)
    singles = picks["index"][:, None]
    return Finding(singles.tolist(), singles[picks["p_fwer"] <= trial.options.alpha].tolist())


def _search(trial: Trial, name: str, as_published: bool = False) -> Finding:
    options = trial.options
    result = search_function(name)(
        trial.data,
        as_published=as_published or options.as_published,
        permutations=options.permutations,
        alpha=options.alpha,
        seed=trial.seed,
        runner=trial.runner,
        **SEARCHES[name].for_power_study(trial.order),
    )
    called = [snps for snps, passes in zip(result.sets, result.significant, strict=True) if passes]
    return Finding([[snp] for snp in result.ranking], called, tested=options.permutations != 0)


METHODS: dict[str, Method] = {
    SCAN: _scan,
    "mi": functools.partial(_scan, stat="ii", order=1),
    "cmim": _cmim,
    **{name: functools.partial(_search, name=name) for name in SEARCHES},
    **{f"{SCAN}:{stat}": functools.partial(_scan, stat=stat) for stat in STATISTICS},
    **{f"{name}:published": functools.partial(_search, name=name, as_published=True) for name in SEARCHES},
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
