"""A power study, as a Python call."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.checks import check_alpha, check_range
from episcan.data.snp_index import as_flags
from episcan.defaults import DEFAULT_ALPHA, DEFAULT_ORDER, DEFAULT_SEED, DEFAULT_STATISTIC, HIGHEST_SCAN_ORDER
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.simulate.api import check_study_size
from episcan.simulate.design import StudyDesign
from episcan.simulate.models import effect_order
from episcan.wording import option
from episcan.workflows.power.cost import state_time
from episcan.workflows.power.estimator import Estimator
from episcan.workflows.power.grid import in_lowest_terms, spelled_out
from episcan.workflows.power.methods import Method, MethodOptions, Scan, check_quantitative, method_named
from episcan.workflows.power.result import Estimate, PowerResult, tabulate
from episcan.workflows.power.sample_size import SizeSearch

_MOST_TESTS = 1e30
_SMALLEST_USUAL_ALPHA = 1e-5


def _candidates(chosen: Sequence[int] | NDArray[Any] | None, n_snps: int, keyword: str) -> NDArray[np.int64] | None:
    if chosen is None:
        return None
    if not len(chosen) or np.min(chosen) < 0 or np.max(chosen) >= n_snps:
        raise UsageError(
            f"{option(keyword)} must hold from 1 to {n_snps:,} of the study's SNPs. Change it, or raise "
            f"{option('snps')}."
        )
    return np.flatnonzero(as_flags(chosen, n_snps, keyword))


def _whole_tests(tests: float | None) -> int | None:
    if tests is not None and not (1 <= tests <= _MOST_TESTS and tests == math.floor(tests)):
        raise UsageError(f"{option('tests')} must be a whole number from 1 to {_MOST_TESTS:g}, not {tests:g}.")
    return None if tests is None else int(tests)


def _check_tests(methods: Mapping[str, Method], designs: list[StudyDesign], options: MethodOptions) -> None:
    """Refuse what the threshold of a number of tests cannot describe."""
    tests = option("tests")
    if options.permutations:
        raise UsageError(f"{tests} sets Bonferroni's threshold. Leave out {option('permutations')}.")
    if options.set1 is not None:
        raise UsageError(f"{tests} and {option('set1')} both set the number of tests. Give one of them.")
    if any(design.ld_block > 1 for design in designs):
        raise UsageError(
            f"{tests} judges one set for each effect. Give {option('tag_r2')} in place of {option('ld_block')}."
        )
    for name, method in methods.items():
        if not (isinstance(method, Scan) and method.statistic(options).is_chi_square):
            raise UsageError(
                f"{name} has no threshold for a number of tests, as mi and the scans by ii, lrt and joint have. "
                f"Leave out {tests}, and give {option('snps')} to simulate whole studies."
            )
        for design in designs:
            if design.plants and (order := effect_order(design)) < method.order_in(design, options):
                raise UsageError(f"{design.model} has too few SNPs for the scan's sets. Give {option('order', order)}.")


def _sample_sizes(
    estimator: Estimator, designs: list[StudyDesign], targets: list[float], force: bool
) -> list[Estimate]:
    if not targets or not all(0 < target < 1 for target in targets):
        raise UsageError(f"{option('target_power')} must lie between 0 and 1, as in 0.8 for 80%.")
    # Only the ratio of cases to controls is kept, so designs that differ in size alone are one setting.
    settings = list({in_lowest_terms(design): design for design in reversed(designs)}.values())[::-1]
    searches = [
        SizeSearch.of(estimator, name, design, target)
        for name in estimator.methods
        for design in settings
        for target in targets
    ]
    state_time(sum(search.expected_seconds() for search in searches), estimator.runner.job_threads(), force, False)
    return [search.run(force) for search in searches]


def power(
    methods: str | Sequence[str] | Mapping[str, Method],
    designs: Sequence[StudyDesign],
    *,
    tests: float | None = None,
    target_power: float | Sequence[float] | None = None,
    replicates: int | None = None,
    alpha: float = DEFAULT_ALPHA,
    permutations: int | None = None,
    order: int = DEFAULT_ORDER,
    stat: str = DEFAULT_STATISTIC,
    set1: Sequence[int] | NDArray[Any] | None = None,
    set2: Sequence[int] | NDArray[Any] | None = None,
    as_published: bool = False,
    seed: int = DEFAULT_SEED,
    force: bool = False,
    runner: Runner | None = None,
) -> PowerResult:
    """Run each method, by name or as a function from `Trial` to `Finding`, on the same replicates of each design.

    With `tests`, only the planted sets are simulated, and are judged at the threshold of a scan with so many tests.
    With `target_power`, each row has the sample size at which `power_significant` reaches it, in the design's ratio of
    cases to controls. There are 100 `replicates`, or 1,000 where each is only a table of cells.
    `order`, `stat` and the sets are the scan's. The sets are SNP indices; the first SNP of each effect is planted in
    `set1`, and the second in `set2`. Work that would take over a week is refused without `force`.
    """
    if (replicates is not None and replicates < 1) or not methods or not designs:
        raise UsageError("A power study needs at least one method, one design and one replicate.")
    check_alpha(alpha)
    check_range("order", order, 1, HIGHEST_SCAN_ORDER)
    if set2 is not None and set1 is None:
        raise UsageError(f"{option('set2')} needs {option('set1')}.")
    methods = [methods] if isinstance(methods, str) else methods
    named = dict(methods) if isinstance(methods, Mapping) else {name: method_named(name) for name in methods}
    if len({design.is_quantitative for design in designs}) > 1:
        raise UsageError("Some designs are quantitative and some have cases and controls. Run a power study for each.")
    if designs[0].is_quantitative:
        check_quantitative([] if isinstance(methods, Mapping) else methods, stat)
    settings, runner = list(dict.fromkeys(map(spelled_out, designs))), runner or Runner()
    for design in settings:
        check_study_size(design)
    fewest = min(design.n_snps for design in settings)
    sets = _candidates(set1, fewest, "set1"), _candidates(set2, fewest, "set2")
    options = MethodOptions(alpha, permutations, order, stat, *sets, as_published, _whole_tests(tests))
    if options.tests:
        _check_tests(named, settings, options)
    elif alpha < _SMALLEST_USUAL_ALPHA:
        logging.getLogger("episcan").warning(
            f"{option('alpha')} is the family-wise level, and only `power_significant` depends on it. For the "
            f"threshold of a larger scan, give {option('tests')} instead."
        )
    estimator = Estimator(named, options, replicates, seed, runner, is_portable=not isinstance(methods, Mapping))
    if target_power is None:
        scans = not options.tests and any(isinstance(method, Scan) for method in named.values())
        state_time(estimator.expected_seconds(settings), runner.job_threads(), force, scans)
        estimates = estimator.estimate(settings)
    else:
        estimates = _sample_sizes(estimator, settings, np.atleast_1d(target_power).tolist(), force)
    return PowerResult(tabulate(estimates), [each.design for each in estimates], alpha, estimator.seconds_a_replicate())
