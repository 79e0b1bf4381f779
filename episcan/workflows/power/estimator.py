"""The power of methods in settings, each found in the quickest way that applies."""

import contextlib
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from episcan.defaults import DEFAULT_REPLICATES, DEFAULT_TABLE_REPLICATES
from episcan.engine.job import State
from episcan.engine.resources import Footprint, memory_limits
from episcan.engine.runner import Runner
from episcan.inference.panel import PANEL_SNPS
from episcan.simulate.design import StudyDesign
from episcan.simulate.influences import MOST_POLYGENIC_SNPS
from episcan.simulate.models import effect_count, effect_order
from episcan.workflows.power.cell_tables import CellTables
from episcan.workflows.power.cost import count_tests, replicate_seconds, table_seconds
from episcan.workflows.power.exposure_power import ExposurePower
from episcan.workflows.power.job import PowerJob, Score, replicate_seed
from episcan.workflows.power.methods import Method, MethodOptions, Scan
from episcan.workflows.power.result import Estimate
from episcan.workflows.power.workers import WORKER_BYTES, Workers

_BYTES_A_SNP = 400


def _needed_part(design: StudyDesign) -> StudyDesign:
    """The design with only the SNPs that judging its planted sets needs: the checks of its structure need a panel."""
    causal = effect_count(design) * effect_order(design)
    typed = max(causal, min(design.n_snps, PANEL_SNPS) if design.has_genetic_structure else 0)
    return replace(design, snps=typed + (MOST_POLYGENIC_SNPS if design.polygenic else 0))


def _with_theory(estimate: Estimate, theory: CellTables | ExposurePower) -> Estimate:
    expected = theory.expected_power(estimate.design) if theory.is_chi_square(estimate.design) else math.nan
    return replace(estimate, noncentrality=theory.noncentrality(estimate.design), expected=expected)


@contextlib.contextmanager
def _without_notes_on_exposures() -> Iterator[None]:
    """A scan against an exposure says what it adjusts for, which would fill the screen if every replicate did."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO or record.module not in ("exposure", "adjustment")

    logging.getLogger("episcan").addFilter(is_wanted)
    try:
        yield
    finally:
        logging.getLogger("episcan").removeFilter(is_wanted)


@dataclass(frozen=True, eq=False)
class Estimator:
    methods: dict[str, Method]
    options: MethodOptions
    replicates: int | None
    """None takes the default of each way."""
    seed: int
    runner: Runner
    is_portable: bool
    """Whether the methods are sure to work in another process, as the built-in ones do."""
    spent: dict[str, list[float]] = field(default_factory=dict)
    """For the simulation and for each method, the seconds so far and the replicates that they were spent on."""

    def only(self, name: str) -> "Estimator":
        return replace(self, methods={name: self.methods[name]})

    def draws_tables(self, name: str, design: StudyDesign) -> bool:
        """Whether a method's call depends on nothing but one table of cells."""
        method, is_plain = self.methods[name], design.plants and not design.is_structured
        order = method.order_in(design, self.options) if isinstance(method, Scan) else 0
        return bool(self.options.tests) and is_plain and order == effect_order(design)

    def cell_tables(self, name: str, design: StudyDesign) -> CellTables:
        method, options = self.methods[name], self.options
        assert isinstance(method, Scan) and options.tests
        return CellTables.of(design, method.statistic(options), options.alpha, options.tests, self.seed)

    def exposure_power(self, name: str, design: StudyDesign) -> ExposurePower | None:
        """The noncentral chi-square of a scan against the exposure, if the method is one."""
        method, options = self.methods[name], self.options
        if not (isinstance(method, Scan) and method.takes_exposure(design)):
            return None
        return ExposurePower.of(design, options.alpha, options.tests or count_tests(design, method, options))

    def expected_seconds(self, designs: list[StudyDesign]) -> float:
        """A rough figure for `estimate`, on the runner's threads."""
        tables = sum(
            table_seconds(effect_order(each))
            for name in self.methods
            for each in designs
            if self.draws_tables(name, each)
        )
        studies = sum(
            job.replicates * replicate_seconds(design, job.methods, self.options)
            for job, _ in self._jobs(designs)
            for design in job.designs
        )
        return tables * (self.replicates or DEFAULT_TABLE_REPLICATES) + studies / self.runner.job_threads()

    def estimate(self, designs: list[StudyDesign]) -> list[Estimate]:
        """The estimates of each method in each design."""
        found = {}
        for job, asked in self._jobs(designs):
            with _without_notes_on_exposures():
                state = self._run(job)
            for name, seconds in zip(["simulation", *job.methods], state["seconds"].tolist(), strict=True):
                self._spend(name, seconds, job.size)
            for design, scores, h2 in zip(asked, state["scores"].tolist(), state["h2"] / job.replicates, strict=True):
                for name, counts in zip(job.methods, scores, strict=True):
                    found[name, design] = Estimate(name, design, job.replicates, Score(*counts), h2, self.options.tests)
                    if self.options.tests and (theory := self.exposure_power(name, design)):
                        found[name, design] = _with_theory(found[name, design], theory)
        return [found.get((name, each)) or self._from_tables(name, each) for name in self.methods for each in designs]

    def seconds_a_replicate(self) -> dict[str, float]:
        return {name: round(seconds / replicates, 6) for name, (seconds, replicates) in self.spent.items()}

    def _spend(self, name: str, seconds: float, replicates: int) -> None:
        before = self.spent.get(name, [0, 0])
        self.spent[name] = [before[0] + seconds, before[1] + replicates]

    def _jobs(self, designs: list[StudyDesign]) -> Iterator[tuple[PowerJob, list[StudyDesign]]]:
        """The jobs that simulate studies, each with the designs that its own stand for."""
        replicates = self.replicates or DEFAULT_REPLICATES
        if not self.options.tests:
            yield PowerJob(designs, self.methods, self.options, replicates, self.seed), designs
            return
        for name, method in self.methods.items():
            if asked := [design for design in designs if design.plants and not self.draws_tables(name, design)]:
                yield (
                    PowerJob(list(map(_needed_part, asked)), {name: method}, self.options, replicates, self.seed),
                    asked,
                )

    def _from_tables(self, name: str, design: StudyDesign) -> Estimate:
        if not design.plants:
            return Estimate(name, design, 0, Score(), 0.0, self.options.tests)
        start, replicates = time.perf_counter(), self.replicates or DEFAULT_TABLE_REPLICATES
        tables = self.cell_tables(name, design)
        calls = tables.count_calls(design, replicates, replicate_seed(self.seed, design, 0))
        self._spend(name, time.perf_counter() - start, replicates)
        score = Score(effects=replicates, significant=calls, tested=replicates)
        return _with_theory(Estimate(name, design, replicates, score, tables.h2, self.options.tests), tables)

    def _run(self, job: PowerJob) -> State:
        """Run a job, with worker processes where they can serve."""
        runner = self.runner
        largest = max(design.n_snps * (design.n_samples // 2 + _BYTES_A_SNP) for design in job.designs)
        runner.require_memory(Footprint(0, largest))
        room = min(limit.size - limit.used for limit in memory_limits())
        if (
            runner.cluster
            or runner.threads == 1
            or not self.is_portable
            or room < runner.threads * (WORKER_BYTES + largest)
        ):
            return runner.run(job)
        with Workers(job.replicate, job.size, runner.threads) as workers:
            # With two tiles in flight for each process, none waits for its next one.
            return replace(runner, threads=2 * runner.threads).run(replace(job, workers=workers))
