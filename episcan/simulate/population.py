"""Studies with ancestries, relatives, a polygenic background or an exposure.

Their people come from an endless population of families, in which a person's genotypes follow from a family's number
and a child's. Only the SNPs that bear on the trait are drawn for the people who are examined and not recruited.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Samples
from episcan.data.trait import CASE, CONTROL, CaseControl, Quantitative, Trait
from episcan.errors import UsageError
from episcan.simulate.design import DEFAULT_FAMILY_SIZE, StudyDesign
from episcan.simulate.exposure import ancestry_scores, draw_exposure, exposure_moments
from episcan.simulate.influences import (
    MOST_POLYGENIC_SNPS,
    Polygenic,
    base_log_odds,
    covariate_columns,
    other_shifts,
    polygenic_snps,
    risk_offset,
)
from episcan.simulate.penetrance import Effect, cells_of, risks_of
from episcan.simulate.placement import causal_snps
from episcan.simulate.proxies import proxy_codes
from episcan.simulate.quantitative import measure
from episcan.simulate.sources import Inherited
from episcan.simulate.study import Planted, Study
from episcan.stats import Floats, numbered
from episcan.wording import option

People = NDArray[Any]
_PERSON = np.dtype([("family", np.uint64), ("child", np.uint64), ("exposure", float), ("trait", float)])

_REFERENCE_PEOPLE = 4096
"""So many people set the scale of the polygenic score, and the log odds that keep the prevalence."""
_LARGEST_BATCH = 32_768
_NANOSECONDS_A_PERSON, _NANOSECONDS_A_CALL = 100, 5
_MOST_SECONDS = 3600


def _people(families: NDArray[Any], children: NDArray[Any] | int) -> People:
    people = np.zeros(len(families), _PERSON)
    people["family"], people["child"] = families, children
    return people


class _Population:
    def __init__(self, design: StudyDesign, planted: list[Planted], key: np.uint64, rng: np.random.Generator) -> None:
        self._design, self._planted, self._rng = design, planted, rng
        reference = _people(np.arange(_REFERENCE_PEOPLE), 0)
        self._calls = Inherited(design, key, *causal_snps(planted), reference["family"], reference["child"])
        self.polygenic_snps = polygenic_snps(design, design.n_snps, planted, rng)
        self._polygenic = Polygenic.draw(self._calls.genotypes(self.polygenic_snps), rng) if design.polygenic else None
        self._offset = 0.0 if design.is_quantitative else risk_offset(design, planted, *self._shifts(reference))

    def calls_of(self, people: People) -> Inherited:
        return replace(self._calls, families=people["family"], children=people["child"])

    def _shifts(self, people: People) -> tuple[Floats, Floats]:
        """Give people their exposure, and return how far the planted effects and everything else shift them."""
        design, calls, shifts = self._design, self.calls_of(people), np.zeros(len(people))
        ancestry = ancestry_scores(design)[people["family"] % np.uint64(design.n_ancestries)]
        people["exposure"] = draw_exposure(design, ancestry, self._rng)
        centred = people["exposure"] - exposure_moments(design)[0]
        for each in self._planted:
            ascending = np.sort(each.snps)
            typed = calls.genotypes(ascending).codes()[np.searchsorted(ascending, each.snps)]
            causal = proxy_codes(typed, each.effect.mafs, design.tag_r2, self._rng)
            shifts += each.effect.shifts(cells_of(causal), centred)
        scores = self._polygenic.scores(calls.genotypes(self.polygenic_snps)) if self._polygenic else 0 * shifts
        return shifts, other_shifts(design, scores, ancestry, people["exposure"])

    def examine(self, people: People) -> People:
        """Fill in people's exposure and trait."""
        effects = [each.effect for each in self._planted]
        for batch in (people[start : start + _LARGEST_BATCH] for start in range(0, len(people), _LARGEST_BATCH)):
            shifts = np.add(*self._shifts(batch))
            if self._design.is_quantitative:
                batch["trait"] = measure(shifts, self._design, effects, self._rng).values
            else:
                batch["trait"] = np.where(self._rng.random(len(batch)) < risks_of(self._offset + shifts), CASE, CONTROL)
        return people


def _siblings_wanted(design: StudyDesign, n_samples: int) -> NDArray[np.int64]:
    """For each family of a group of samples, how many siblings join its first member."""
    size, related = design.family_size or DEFAULT_FAMILY_SIZE, round((design.relatives or 0) * n_samples)
    sizes = np.diff([*range(0, related, size), related]).astype(np.int64)
    return np.concatenate([sizes - 1, np.zeros(n_samples - related, np.int64)])


def _random_sample(population: _Population, design: StudyDesign) -> People:
    sizes = _siblings_wanted(design, design.n_samples) + 1
    families = np.repeat(np.arange(len(sizes)), sizes)
    return population.examine(_people(families, np.arange(len(families)) - (np.cumsum(sizes) - sizes)[families]))


def _with_siblings(population: _Population, probands: People, wanted: NDArray[np.int64], share: float) -> People:
    """Each proband, then the `wanted` number of siblings of the same status. A `share` of all people have it."""
    found, wanted, first_child = [probands], wanted.copy(), 1
    while len(waiting := np.flatnonzero(wanted)[:_LARGEST_BATCH]):
        # Families of low risk are the last to wait, so the number of tries grows.
        tries = max(1, min(max(round(wanted.max() / share), first_child), _LARGEST_BATCH // len(waiting)))
        numbers = np.tile(np.arange(first_child, first_child + tries), len(waiting))
        children = population.examine(_people(probands["family"][waiting].repeat(tries), numbers)).reshape(-1, tries)
        alike = children["trait"] == probands["trait"][waiting, None]
        alike &= alike.cumsum(1) <= wanted[waiting, None]
        found.append(children[alike])
        wanted[waiting] -= alike.sum(1)
        first_child += tries
    people = np.concatenate(found)
    return people[np.argsort(people["family"], kind="stable")]


def _cases_and_controls(population: _Population, design: StudyDesign, prevalence: float) -> People:
    controls, cases = design.sizes()
    shares = {CASE: prevalence, CONTROL: 1 - prevalence}
    siblings = {CASE: _siblings_wanted(design, cases), CONTROL: _siblings_wanted(design, controls)}
    lacking, first_family = {status: len(wanted) for status, wanted in siblings.items()}, 0
    probands: dict[int, list[People]] = {CASE: [], CONTROL: []}
    while any(lacking.values()):
        size = min(round(1.1 * max(lacking[status] / shares[status] for status in shares)) + 100, _LARGEST_BATCH)
        people = population.examine(_people(np.arange(first_family, first_family + size), 0))
        first_family += size
        for status, found in probands.items():
            found.append(people[np.flatnonzero(people["trait"] == status)[: lacking[status]]])
            lacking[status] -= len(found[-1])
    groups = [(np.concatenate(probands[status]), siblings[status], shares[status]) for status in (CASE, CONTROL)]
    return np.concatenate([_with_siblings(population, *group) for group in groups])


def _prevalence(design: StudyDesign, effects: list[Effect]) -> float:
    return float(risks_of(np.array(base_log_odds(design, effects))))


def recruiting_seconds(design: StudyDesign, effects: list[Effect]) -> float:
    """A rough figure for finding a study's people."""
    examined = float(design.n_samples)
    if not design.is_quantitative:
        (controls, cases), prevalence = design.sizes(), _prevalence(design, effects)
        examined = max(cases / prevalence, controls / (1 - prevalence))
    snps = design.ld_block * sum(effect.order for effect in effects)
    snps += min(design.n_snps // design.ld_block, MOST_POLYGENIC_SNPS) if design.polygenic else 0
    return (examined + 2 * _REFERENCE_PEOPLE) * (_NANOSECONDS_A_PERSON + snps * _NANOSECONDS_A_CALL) * 1e-9


def recruit(design: StudyDesign, planted: list[Planted], key: np.uint64, rng: np.random.Generator) -> Study:
    """Draw a study: the cases and then the controls, or a random sample, with siblings side by side."""
    effects = [each.effect for each in planted]
    if (seconds := recruiting_seconds(design, effects)) > _MOST_SECONDS:
        raise UsageError(
            f"Finding these people in a population with ancestries, relatives, a polygenic background or an exposure "
            f"would take about {seconds / 3600:,.0f} h. Ask for fewer, or bring {option('prevalence')} nearer to 0.5."
        )
    population = _Population(design, planted, key, rng)
    if design.is_quantitative:
        people = _random_sample(population, design)
        trait: Trait = Quantitative(people["trait"].copy())
    else:
        people = _cases_and_controls(population, design, _prevalence(design, effects))
        trait = CaseControl(people["trait"].astype(np.int8))
    family_ids = np.array([f"family{number + 1}" for number in numbered(people["family"]).tolist()], object)
    samples = Samples(family_ids, np.array([f"sample{number + 1}" for number in range(len(people))], object))
    covariates = covariate_columns(design, people["exposure"].copy(), people["family"] % np.uint64(design.n_ancestries))
    polygenic = tuple(population.polygenic_snps.tolist())
    return Study(design, population.calls_of(people), samples, trait, planted, key, covariates, polygenic)
