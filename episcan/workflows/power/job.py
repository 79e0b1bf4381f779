"""The replicates of a power study as a job, and how a finding is scored against the truth."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from episcan.engine.job import State
from episcan.engine.runner import Runner
from episcan.simulate.api import simulate_study
from episcan.simulate.design import StudyDesign
from episcan.simulate.models import effect_order
from episcan.simulate.study import Planted, Study
from episcan.workflows.power.methods import Finding, Method, MethodOptions, Scan, SnpSets, Trial
from episcan.workflows.power.workers import Workers


class Score(NamedTuple):
    """Of a replicate's effects, how many had all or any of their SNPs ranked first, or all of them called."""

    effects: int = 0
    all_first: int = 0
    any_first: int = 0
    significant: int = 0
    tested: int = 0
    has_false_call: int = 0
    all_at_stake: int = 0
    """The effects that could have failed to have all their SNPs ranked first."""
    any_at_stake: int = 0
    could_call_falsely: int = 0


def score(
    finding: Finding, planted: list[Planted], block: int, n_loci: int, polygenic_snps: Sequence[int] = ()
) -> Score:
    """Judge a finding among `n_loci` LD blocks, each of which any of its SNPs stands for."""

    def loci(sets: SnpSets) -> list[set[int]]:
        return [{int(snp) // block for snp in snps} for snps in sets]

    effects = loci([each.snps for each in planted])
    causal, first = set[int]().union(*effects), set[int]()
    for snps in finding.ranking:
        if len(first) >= len(causal):
            break
        first |= loci([snps])[0]
    associations, interactions = loci(finding.associations), loci(finding.interactions)
    called = set[int]().union(*associations, *interactions)
    interacting = [effect for effect, each in zip(effects, planted, strict=True) if each.effect.is_interaction]
    influential = causal | loci([polygenic_snps])[0]
    false_association = any(not call & influential for call in associations)
    false_interaction = any(
        not any(len(call) >= min(len(effect), 2) and call <= effect for effect in interacting) for call in interactions
    )
    # A ranking says nothing where there are too few other SNPs to take the first places.
    can_miss_one = n_loci > len(causal)
    can_miss_all = [effect for effect in effects if n_loci - len(effect) >= len(causal)]
    return Score(
        effects=len(effects),
        all_first=sum(effect <= first for effect in effects),
        any_first=sum(bool(effect & first) for effect in can_miss_all),
        significant=sum(effect <= called for effect in effects),
        tested=finding.tested,
        has_false_call=false_association or false_interaction,
        all_at_stake=len(effects) if can_miss_one else 0,
        any_at_stake=len(can_miss_all),
        could_call_falsely=finding.tested and (can_miss_one or interacting != [causal]),
    )


def replicate_seed(seed: int, design: StudyDesign, replicate: int) -> int:
    """A seed that depends on the setting's own row, and on nothing else in the grid."""
    sizes = (design.samples,) if design.is_quantitative else (design.cases, design.controls)
    setting = (design.h2, design.maf, *sizes, replicate)
    text = f"{seed} {design.model} {[None if number is None else float(number) for number in setting]}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


@dataclass(frozen=True, eq=False)
class PowerJob:
    designs: list[StudyDesign]
    methods: dict[str, Method]
    options: MethodOptions
    replicates: int
    seed: int
    workers: Workers | None = None

    @property
    def unit(self) -> str:
        return "replicates"

    @property
    def size(self) -> int:
        return len(self.designs) * self.replicates

    def identity(self) -> dict[str, Any]:
        return {
            "designs": hashlib.sha256(repr(self.designs).encode()).hexdigest(),
            "methods": list(self.methods),
            "options": {name: np.asarray(value).tolist() for name, value in vars(self.options).items()},
            "replicates": self.replicates,
            "seed": self.seed,
        }

    def tiles(self) -> Iterator[tuple[tuple[int, int], int]]:
        # Every setting has its turn early, so that one which fails does so at once, and the rate is typical.
        return (((at, replicate), 1) for replicate in range(self.replicates) for at in range(len(self.designs)))

    def empty(self) -> State:
        shape = len(self.designs), len(self.methods)
        return {
            "scores": np.zeros((*shape, len(Score._fields)), np.int64),
            "h2": np.zeros(len(self.designs)),
            "seconds": np.zeros(1 + len(self.methods)),
        }

    def hint(self, state: State) -> None:
        return None

    def merge(self, state: State, tile_state: State) -> State:
        return {name: values + tile_state[name] for name, values in state.items()}

    def study(self, at: int, replicate: int) -> Study:
        design = self.designs[at]
        candidates = [snps for snps in (self.options.set1, self.options.set2) if snps is not None]
        return simulate_study(design, seed=replicate_seed(self.seed, design, replicate), candidates=candidates)

    def run(self, tile: tuple[int, int], hint: None) -> State:
        return self.workers.run(tile) if self.workers else self.replicate(tile)

    def _score(self, method: Method, trial: Trial, study: Study) -> Score:
        block, options = study.design.ld_block, self.options
        n_loci = -(-study.n_snps // block)
        if isinstance(method, Scan) and options.tests:
            judged = score(method.judge(trial, study), study.planted, block, n_loci)
            return Score(effects=judged.effects, significant=judged.significant, tested=True)
        if isinstance(method, Scan) and not method.order and options.set1 is not None and options.set2 is not None:
            n_loci = len(np.union1d(options.set1 // block, options.set2 // block))
        return score(method(trial), study.planted, block, n_loci, study.polygenic_snps)

    def replicate(self, tile: tuple[int, int]) -> State:
        (at, replicate), state, clock = tile, self.empty(), [time.perf_counter()]
        study, design = self.study(at, replicate), self.designs[at]
        order, seed = effect_order(design), replicate_seed(self.seed, design, replicate)
        exposure = study.covariates["exposure"] if design.family == "exposure" else None
        wanted = order * max(len(study.planted), 1)
        trial = Trial(study.dataset(), wanted, order, seed, self.options, Runner(1), exposure)
        state["h2"][at] = np.mean([each.effect.h2 for each in study.planted] or 0)
        clock.append(time.perf_counter())
        for number, method in enumerate(self.methods.values()):
            state["scores"][at, number] = self._score(method, trial, study)
            clock.append(time.perf_counter())
        state["seconds"] = np.diff(clock)
        return state
