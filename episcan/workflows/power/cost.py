"""How long a power study will take, worked out before it starts."""

import logging
import math
from collections.abc import Mapping

import numpy as np

from episcan.engine.space import SetSpace
from episcan.errors import UsageError
from episcan.inference.panel import PANEL_SAMPLES, PANEL_SNPS
from episcan.methods.scan.limits import WEEK
from episcan.methods.search.starts import MOST_PAIR_SAMPLES
from episcan.models.design import ScanDesign
from episcan.models.registry import model_of
from episcan.simulate.api import simulate_study
from episcan.simulate.design import StudyDesign
from episcan.simulate.models import draw_effects
from episcan.simulate.population import recruiting_seconds
from episcan.wording import counted, duration, option
from episcan.workflows.power.methods import Method, MethodOptions, Scan, Search

_WORTH_ADVICE_SECONDS = 600

# Seconds on one core.
_A_REPLICATE, _A_SNP, _A_CALL, _AN_INHERITED_CALL = 1e-3, 1e-6, 5e-10, 2e-9
_A_SCAN, _A_CALL_OF_THE_BACKGROUND, _A_PRODUCT_OF_THE_PANEL = 4e-3, 3e-9, 3e-11
_A_SAMPLE_OF_THE_CHECKS = 4e-6
_A_SEARCH, _A_SAMPLE_OF_A_SEARCH = 0.02, 2e-5
_A_CELL_OF_A_TABLE = 5e-7
_MEASURED_SLOWER = 2.5
"""How many times longer the background of a quantitative trait takes, with its polygenic term."""


def count_tests(design: StudyDesign, scan: Scan, options: MethodOptions) -> int:
    """The sets that a scan of one replicate would test."""
    order = scan.order_in(design, options)
    if options.set1 is None or scan.order:
        return math.comb(design.n_snps, order)
    everything = np.arange(design.n_snps)
    first = np.isin(everything, options.set1)
    second = first if order == 1 else np.isin(everything, everything if options.set2 is None else options.set2)
    return SetSpace.of(order, everything, first, second).size()


def _seconds_a_set(design: StudyDesign, order: int, stat: str, permutations: int) -> float:
    """The scan's own figure, which it gives for a study of the same samples with just one set."""
    sizes = {name: getattr(design, name) for name in ("cases", "controls", "samples")}
    data = simulate_study(StudyDesign("null", snps=order, **sizes)).dataset()
    return model_of(data).screening(ScanDesign.of(data, order, stat, None, None)).expected_seconds(permutations)


def _background_seconds(design: StudyDesign) -> float:
    panel = min(design.n_snps, PANEL_SNPS) ** 2 * min(design.n_samples, PANEL_SAMPLES) * _A_PRODUCT_OF_THE_PANEL
    seconds = _A_SCAN + panel + design.n_snps * design.n_samples * _A_CALL_OF_THE_BACKGROUND
    return (seconds + design.n_samples * _A_SAMPLE_OF_THE_CHECKS) * (_MEASURED_SLOWER if design.is_quantitative else 1)


def _method_seconds(method: Method, design: StudyDesign, options: MethodOptions) -> float:
    if isinstance(method, Scan):
        order, stat = method.order_in(design, options), method.statistic(options).name
        tests = 0 if options.tests else count_tests(design, method, options)
        background = _background_seconds(design) if order > 1 or design.is_quantitative else _A_SCAN
        return background + tests * _seconds_a_set(design, order, stat, method.permutations(options))
    if isinstance(method, Search):
        pairs, seconds = math.comb(design.n_snps, 2), _A_SEARCH + design.n_samples * _A_SAMPLE_OF_A_SEARCH
        if pairs * design.n_samples <= MOST_PAIR_SAMPLES and not (method.as_published or options.as_published):
            seconds += pairs * _seconds_a_set(design, 2, options.stat, 0)
        return _background_seconds(design) + seconds * (1 + method.permutations(options))
    return 0.0


def replicate_seconds(design: StudyDesign, methods: Mapping[str, Method], options: MethodOptions) -> float:
    """A rough figure for one replicate on one core. It leaves out the methods that the caller wrote."""
    each_call = _AN_INHERITED_CALL if design.is_structured else _A_CALL
    seconds = _A_REPLICATE + design.n_snps * (_A_SNP + design.n_samples * each_call)
    if design.is_structured:
        seconds += recruiting_seconds(design, draw_effects(design, np.random.default_rng(0)))
    return seconds + sum(_method_seconds(method, design, options) for method in methods.values())


def table_seconds(order: int) -> float:
    return 3**order * _A_CELL_OF_A_TABLE


def state_time(seconds: float, threads: int, force: bool, scans_whole_studies: bool) -> None:
    """Say how long the work will take, or refuse it if that is over a week."""
    expected = f"about {duration(seconds)} on {counted(threads, 'thread')}"
    advice = f"For the power of a scan at a genome-wide threshold, {option('tests')} answers in seconds. "
    if not (scans_whole_studies and seconds > _WORTH_ADVICE_SECONDS):
        advice = ""
    if seconds > WEEK and not force:
        raise UsageError(
            f"This power study would take {expected}. {advice}Shrink it with {option('snps')}, {option('replicates')} "
            f"or fewer settings; spread it with {option('scheduler')}; or start it as it is with {option('force')}."
        )
    logging.getLogger("episcan").info(f"Expected time: {expected}. {advice}".strip())
