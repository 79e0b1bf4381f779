"""The particle swarm of Yang et al. (2014). A position holds a rule's SNPs and then their genotypes, as reals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.jit import bare_kernel, inlined
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.draws import uniform
from episcan.kernels.search.evaluate import (
    OPENS_TERM,
    SIZE,
    SNP_SHIFT,
    TESTS,
    PackedStudy,
    copy_rule,
    names_snp,
    same_rule,
)
from episcan.kernels.search.scores import CHI_SQUARE, Objective, score_rule

Reals = NDArray[np.float64]

DOUBLE_BOTTOM, LOGISTIC, RANDOM = range(3)

_SINE_SERIES = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(10))])


class SwarmSettings(NamedTuple):
    variant: int
    iterations: int
    first_inertia: float
    last_inertia: float
    own_pull: float
    swarm_pull: float


class Swarm(NamedTuple):
    """Each array has a row for each particle."""

    positions: Reals
    velocities: Reals
    factors: Reals
    """The two random factors of the velocity update."""
    best_positions: Reals
    best_rules: Integers
    best_scores: Reals


@inlined
def next_factor(factor: float, variant: int, state: Words) -> float:
    following = factor
    if variant == DOUBLE_BOTTOM:
        # sin(4 pi r) by its series: chaos would magnify any difference between two machines' libraries.
        turn = 2 * factor - math.floor(2 * factor + 0.5)
        angle = 2 * math.pi * math.copysign(min(abs(turn), 0.5 - abs(turn)), turn)
        series = 0.0
        for k in range(len(_SINE_SERIES)):
            series = series * (angle * angle) + _SINE_SERIES[k]
        following = (series * angle + 1) / 2
    elif variant == LOGISTIC:
        following = 4 * factor * (1 - factor)
    # Both maps have fixed points, from which they restart.
    return uniform(state) if following == factor else following


@inlined
def _decode(position: Reals, n_snps: int, rule: Integers) -> None:
    """The rule at a position. A SNP that it already names gives way to the next."""
    order, named = len(position) // 2, 0
    for at in range(order):
        rule[SIZE] = at
        snp = min(int(position[at]), n_snps - 1)
        # A bit for each SNP's number modulo 64 spares most of the look-ups.
        while named >> (snp & 63) & 1 and names_snp(rule, snp):
            snp = snp + 1 if snp + 1 < n_snps else 0
        named |= 1 << (snp & 63)
        rule[TESTS + at] = snp << SNP_SHIFT | 1 << min(int(position[order + at]), 2)
    rule[SIZE] = order
    rule[TESTS] |= OPENS_TERM


@inlined
def _clamp(value: float, low: float, high: float) -> float:
    # Unlike min and max, these comparisons are one instruction each.
    value = value if value > low else low
    return value if value < high else high


@inlined
def _move(
    swarm: Swarm, particle: int, leader: int, inertia: float, settings: SwarmSettings, n_snps: int, state: Words
) -> None:
    position, velocity, factors = swarm.positions[particle], swarm.velocities[particle], swarm.factors[particle]
    factors[0] = next_factor(factors[0], settings.variant, state)
    factors[1] = next_factor(factors[1], settings.variant, state)
    own, led = swarm.best_positions[particle], swarm.best_positions[leader]
    own_pull, swarm_pull, order = settings.own_pull * factors[0], settings.swarm_pull * factors[1], len(position) // 2
    for at in range(len(position)):
        span = float(n_snps if at < order else 3)
        speed = inertia * velocity[at] + own_pull * (own[at] - position[at])
        velocity[at] = speed = _clamp(speed + swarm_pull * (led[at] - position[at]), -span, span)
        position[at] = _clamp(position[at] + speed, 0.0, span)


@bare_kernel
def move_swarm(
    study: PackedStudy, settings: SwarmSettings, swarm: Swarm, start: int, stop: int, rule: Integers, state: Words
) -> None:
    """Run the iterations from `start` to `stop`. `rule` is working space, which holds the class to predict."""
    leader = 0
    for iteration in range(start, stop):
        for particle in range(len(swarm.positions)):
            _decode(swarm.positions[particle], len(study.planes), rule)
            if not same_rule(rule, swarm.best_rules[particle]):
                score = swarm.best_scores[leader]
                if not same_rule(rule, swarm.best_rules[leader]):
                    score = max(score_rule(study, Objective(CHI_SQUARE, 0.0, False), rule), 0.0)
                if score > swarm.best_scores[particle]:
                    swarm.best_scores[particle] = score
                    copy_rule(rule, swarm.best_rules[particle])
                    for at in range(swarm.positions.shape[1]):
                        swarm.best_positions[particle, at] = swarm.positions[particle, at]
        leader = 0
        for particle in range(len(swarm.positions)):
            if swarm.best_scores[particle] > swarm.best_scores[leader]:
                leader = particle
        inertia = (
            settings.first_inertia + (settings.last_inertia - settings.first_inertia) * iteration / settings.iterations
        )
        for particle in range(len(swarm.positions)):
            _move(swarm, particle, leader, inertia, settings, len(study.planes), state)
