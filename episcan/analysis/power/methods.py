"""The methods that a power study can compare, behind one interface."""

import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.dataset import Dataset
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.methods.cmim import cmim
from episcan.methods.scan.api import ii_scan
from episcan.methods.scan.statistics import STATISTICS

SnpSets = Sequence[Sequence[int]]

SEARCHES = ("gearm", "dbmpso", "gaba")

_DEFAULT_PERMUTATIONS = 99


@dataclass(frozen=True, eq=False)
class MethodOptions:
    alpha: float = 0.05
    permutations: int | None = None
    """None takes Bonferroni's threshold where there is one, and otherwise 99 permutations."""
    order: int = 2
    stat: str = "ii"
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
    """Sets called associated with the status at the family-wise threshold."""
    interactions: SnpSets = ()
    """Sets called interactions at that threshold."""
    tested: bool = True
    """False if the method had no threshold."""


Method = Callable[[Trial], Finding]


def _scan(trial: Trial, stat: str | None = None, order: int | None = None) -> Finding:
    options = trial.options
    stat, permutations = stat or options.stat, options.permutations
    result = ii_scan(
        trial.data,
        order=order or options.order,
        stat=stat,
        least_rows=trial.wanted * trial.order,
        alpha=options.alpha,
        set1=None if order else options.set1,
        set2=None if order else options.set2,
        permutations=_DEFAULT_PERMUTATIONS * (stat == "mdr") if permutations is None else permutations,
        seed=trial.seed,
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
    sized: dict[str, Any] = {"dbmpso": {"order": max(trial.order, 2)}}.get(name, {})
    permutations = _DEFAULT_PERMUTATIONS if options.permutations is None else options.permutations
    result = getattr(importlib.import_module(f"episcan.methods.{name}"), name)(
        trial.data,
        as_published=as_published or options.as_published,
        permutations=permutations,
        alpha=options.alpha,
        seed=trial.seed,
        runner=trial.runner,
        **sized,
    )
    called = [snps for snps, passes in zip(result.sets, result.significant, strict=True) if passes]
    return Finding([[snp] for snp in result.ranking], called, tested=permutations > 0)


METHODS: dict[str, Method] = {
    "ii-scan": _scan,
    "mi": functools.partial(_scan, stat="ii", order=1),
    "cmim": _cmim,
    **{name: functools.partial(_search, name=name) for name in SEARCHES},
    **{f"ii-scan:{stat}": functools.partial(_scan, stat=stat) for stat in STATISTICS},
    **{f"{name}:published": functools.partial(_search, name=name, as_published=True) for name in SEARCHES},
}


def method_named(name: str) -> Method:
    if name.lower() not in METHODS:
        raise UsageError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name.lower()]
