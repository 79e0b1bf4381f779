"""The named models, solved for a disease or for a quantitative trait."""

import functools
from collections.abc import Callable
from dataclasses import replace
from math import log, nan, sqrt

import numpy as np

from episcan.errors import UsageError
from episcan.kernels.tables import cell_genotypes
from episcan.simulate.boolean import LARGEST_ORDER, random_rule, tabulate_rule
from episcan.simulate.design import DEFAULT_H2, DEFAULT_MAF, StudyDesign
from episcan.simulate.exposure import ExposureEffect, exposure_distribution
from episcan.simulate.penetrance import (
    Effect,
    from_odds,
    hardy_weinberg,
    heritability,
    order_of,
    scaled,
    solve_log_ratio,
)
from episcan.simulate.published import VELEZ
from episcan.simulate.pure import pure_patterns, pure_tables
from episcan.simulate.quantitative import QuantitativeEffect, cell_means
from episcan.stats import Floats
from episcan.wording import option

Sampler = Callable[[np.random.Generator, int], Effect]
"""Gives a study's effect number k. Only the random models use the generator."""

ODDS_PREVALENCE = 0.1

_VELEZ_TABLES = [(setting, table) for setting, tables in VELEZ.items() for table in tables]
_FIRST, _SECOND = cell_genotypes(2).T
_EXPONENTS = {
    "multiplicative": _FIRST + _SECOND,
    "interaction": _FIRST * _SECOND,
    "threshold": (_FIRST > 0) & (_SECOND > 0),
}


def _pattern(family: str, maf: float) -> Floats:
    """The relative excess risk of each cell, after Table 1 of Motsinger-Reif et al. 2010."""
    heterozygous = 2 * maf * (1 - maf)
    # This height of XOR's centre leaves neither SNP an effect of its own.
    centre = (1 - heterozygous) / heterozygous
    patterns = {
        "xor": [1, 0, 1, 0, centre, 0, 1, 0, 1],
        "box": [0, 0, 0, 0, 1, 1, 0, 1, 1],
        "mod": [0, 1, 1, 0, 0, 1, 1, 1, 0],
    }
    return np.array(patterns[family], float)


def _velez_setting(design: StudyDesign) -> tuple[float, float]:
    if design.number is None:
        setting = (DEFAULT_H2 if design.h2 is None else design.h2, design.maf or DEFAULT_MAF)
        if setting not in VELEZ:
            h2s = ", ".join(f"{h2:g}" for h2 in sorted({h2 for h2, _ in VELEZ}))
            raise UsageError(
                f"The Velez tables have no heritability {setting[0]:g} at MAF {setting[1]:g}. Choose {option('h2')} "
                f"from {h2s} and {option('maf')} 0.2 or 0.4, or use {option('model')} pure."
            )
        return setting
    if not 1 <= design.number <= len(_VELEZ_TABLES):
        raise UsageError(f"There is no {design.model}. The tables are numbered from 1 to {len(_VELEZ_TABLES)}.")
    h2, maf = _VELEZ_TABLES[design.number - 1][0]
    if design.maf not in (None, maf):
        raise UsageError(
            f"{design.model} is pure only at MAF {maf:g}. Leave out {option('maf')}, or choose another table."
        )
    return h2, maf


def causal_mafs(design: StudyDesign) -> tuple[float, ...]:
    """The minor allele frequency of each SNP of an effect."""
    if design.gametes:
        if design.maf is not None and set(design.gametes.mafs) != {design.maf}:
            own = " and ".join(f"{maf:g}" for maf in dict.fromkeys(design.gametes.mafs))
            raise UsageError(f"The GAMETES model is pure only at its own MAF of {own}. Leave out {option('maf')}.")
        return design.gametes.mafs
    if design.family in ("velez", "hybrid"):
        return (_velez_setting(design)[1],) * 2
    return (design.maf or (0.5 if design.family == "boolean" else DEFAULT_MAF),) * effect_order(design)


def common_maf(design: StudyDesign) -> float | None:
    """The minor allele frequency of the causal SNPs, if they have one and the same."""
    mafs = set(causal_mafs(design))
    return mafs.pop() if len(mafs) == 1 else None


def nominal_h2(design: StudyDesign) -> float | None:
    """The heritability asked for, or the default; None where other options decide it."""
    has_own_penetrances = design.family in ("boolean", "table") and not design.is_quantitative
    if design.h2 is not None or has_own_penetrances or design.odds_ratio is not None:
        return design.h2
    return _velez_setting(design)[0] if design.family in ("velez", "hybrid") else DEFAULT_H2


def effect_count(design: StudyDesign) -> int:
    return design.plants * (design.interactions or (5 if design.family == "hybrid" else 1))


def effect_order(design: StudyDesign) -> int:
    """How many SNPs each of the design's effects has."""
    if design.penetrances is not None:
        cells = len(design.penetrances)
        if cells < 3 or 3 ** order_of(cells) != cells or not all(0 <= risk <= 1 for risk in design.penetrances):
            raise UsageError("A penetrance table needs 3, 9, 27... values from 0 to 1, one for each genotype.")
        return order_of(cells)
    if design.family not in ("pure", "boolean"):
        return 1 if design.family == "exposure" else 2
    ruled = None if design.rule is None else order_of(len(tabulate_rule(design.rule)[0]))
    orders = {order for order in (design.number, design.order, ruled) if order is not None} or {2}
    lowest, highest = (2, 4) if design.family == "pure" else (1, LARGEST_ORDER)
    if len(orders) > 1:
        raise UsageError(f"The model is given both {min(orders)} and {max(orders)} SNPs. Leave out {option('order')}.")
    if not lowest <= (order := orders.pop()) <= highest:
        raise UsageError(f"A {design.family} model has {lowest} to {highest} SNPs, not {order}.")
    return order


def _adjusted(table: Floats, shares: Floats, h2: float | None, prevalence: float | None, where: str) -> Floats:
    """A given table, stretched about its mean if another heritability or prevalence is asked for."""
    if not 1e-12 < shares @ table < 1 - 1e-12:
        raise UsageError("Under these penetrances everyone has the same status. Give some that lie between 0 and 1.")
    if h2 is None and prevalence is None:
        return table
    h2 = heritability(table, shares) if h2 is None else h2
    return scaled(table, shares, h2, prevalence or float(shares @ table), where)


def _with_pattern(design: StudyDesign, blank: Effect, pattern: Floats, where: str) -> Effect:
    """The effect whose cells differ as `pattern` does, by as much as the design's heritability asks."""
    h2 = nominal_h2(design) or 0.0
    if design.is_quantitative:
        return replace(blank, means=cell_means(pattern, blank.shares, h2, where))
    return replace(blank, means=scaled(pattern, blank.shares, h2, design.prevalence, where))


def _with_table(design: StudyDesign, blank: Effect, table: Floats, h2: float | None, where: str) -> Effect:
    """The effect of a table of penetrances. A quantitative trait takes only its pattern."""
    if design.is_quantitative:
        return _with_pattern(design, blank, table, where)
    return replace(blank, means=_adjusted(table, blank.shares, h2, design.prevalence, where))


def _velez(design: StudyDesign, blank: Effect, where: str) -> Sampler:
    setting = _velez_setting(design)
    numbers = [design.number] if design.number else [k for k, at in enumerate(_VELEZ_TABLES, 1) if at[0] == setting]
    h2 = None if design.h2 in (None, setting[0]) else design.h2
    effects = []
    for number in numbers:
        table = np.array(_VELEZ_TABLES[number - 1][1]) / 1000
        effects.append(_with_table(design, replace(blank, model=f"velez:{number}"), table, h2, where))
    if design.family == "hybrid":
        return lambda _, k: effects[k % len(effects)]
    return lambda rng, _: effects[rng.integers(len(effects))]


def _boolean(design: StudyDesign, blank: Effect, where: str) -> Sampler:
    def solved(rule: str) -> Effect:
        fires, text = tabulate_rule(rule)
        noise = design.label_noise or 0.0
        table = np.where(fires, 1 - noise, noise)
        if design.prevalence is None and design.h2 is not None and not design.is_quantitative:
            # Label noise e leaves a heritability of v / (v + e(1 - e)), where v = p(1 - p)(1 - 2e)^2.
            spread = (blank.shares @ fires) * (blank.shares @ ~fires)
            contrast = np.sqrt(design.h2 / (design.h2 + 4 * spread * (1 - design.h2))) if design.h2 else 0
            table = 0.5 + contrast * (fires - 0.5)
        h2 = None if design.prevalence is None else design.h2
        return _with_table(design, replace(blank, rule=text), table, h2, where)

    if design.rule is not None:
        effect = solved(design.rule)
        return lambda *_: effect
    return lambda rng, _: solved(random_rule(blank.order, rng))


def _pure(design: StudyDesign, blank: Effect, h2: float, where: str) -> Sampler:
    if design.is_quantitative:
        pattern = pure_patterns(blank.shares)
        return lambda rng, _: _with_pattern(design, blank, pattern(rng), where)
    draw = pure_tables(blank.shares, h2, design.prevalence, where)
    return lambda rng, _: replace(blank, means=draw(rng))


def _odds(design: StudyDesign, blank: Effect, h2: float, where: str) -> Effect:
    exponents, prevalence = _EXPONENTS[design.family] * 1.0, design.prevalence or ODDS_PREVALENCE
    if design.is_quantitative:
        # The means follow the log odds, so that `multiplicative` still has no interaction.
        return _with_pattern(design, blank, exponents, where)
    log_ratio = _log_ratio(design, exponents, blank.shares, h2, where)
    return replace(blank, means=from_odds(exponents, blank.shares, log_ratio, prevalence))


def _log_ratio(design: StudyDesign, exponents: Floats, shares: Floats, h2: float, where: str) -> float:
    if design.odds_ratio is not None:
        return log(design.odds_ratio)
    return solve_log_ratio(exponents, shares, h2, design.prevalence or ODDS_PREVALENCE, where)


def _with_exposure(design: StudyDesign, blank: Effect, h2: float, where: str) -> Effect:
    """The product of an allele count and the exposure, both centred, so that neither gains an effect of its own."""
    copies, (exposures, weights) = np.arange(3.0) - 2 * blank.mafs, exposure_distribution(design)
    products, shares = np.outer(copies, exposures).ravel(), np.outer(blank.shares, weights).ravel()
    if design.is_quantitative:
        slope, prevalence = sqrt(h2 / (shares @ products**2)), nan
    else:
        slope, prevalence = _log_ratio(design, products, shares, h2, where), design.prevalence or ODDS_PREVALENCE
        h2 = heritability(from_odds(products, shares, slope, prevalence), shares)
    return ExposureEffect(blank.model, slope * copies, blank.shares, blank.maf, explained=h2, risk=prevalence)


def _require_noise(h2: float, count: int, background: float) -> None:
    if h2 * count + background >= 1:
        effects = "An effect" if count == 1 else f"{count:,} effects"
        beside = f", beside a background of {background:g}," if background else ""
        raise UsageError(
            f"{effects} with a heritability of {h2:g}{beside} would leave no variance for noise. Give {option('h2')} "
            f"below {(1 - background) / count:g}."
        )


def effect_sampler(design: StudyDesign, shares: Floats) -> Sampler:
    """Solve the design's model for a population with these genotype shares, or say why it cannot be."""
    family, h2 = design.family, nominal_h2(design) or 0.0
    maf = common_maf(design) or float(np.mean(causal_mafs(design)))
    if design.is_quantitative:
        _require_noise(h2, effect_count(design), sum(design.variances))
    kind = QuantitativeEffect if design.is_quantitative else Effect
    blank, where = kind(family, np.zeros(len(shares)), shares, maf), f"for {design.model} at MAF {maf:g}"
    if family in ("velez", "hybrid"):
        return _velez(design, blank, where)
    if family == "boolean":
        return _boolean(design, blank, where)
    if family == "pure":
        return _pure(design, blank, h2, where)
    if family == "table":
        effect = _with_table(design, replace(blank, model=design.model), np.array(design.penetrances), design.h2, where)
    elif family == "exposure":
        effect = _with_exposure(design, blank, h2, where)
    elif family in _EXPONENTS:
        effect = _odds(design, blank, h2, where)
    else:
        effect = _with_pattern(design, blank, _pattern(family, maf), where)
    return lambda *_: effect


@functools.lru_cache(maxsize=4096)
def _population_sampler(design: StudyDesign) -> Sampler:
    return effect_sampler(design, hardy_weinberg(*causal_mafs(design)))


def draw_effects(design: StudyDesign, rng: np.random.Generator) -> list[Effect]:
    """The effects of one study, on unlinked SNPs in Hardy-Weinberg equilibrium."""
    return [_population_sampler(design)(rng, k) for k in range(effect_count(design))]
