"""The settings of a power study."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from episcan.errors import UsageError
from episcan.simulate.design import FEWEST_SAMPLES, StudyDesign, takes
from episcan.simulate.models import common_maf, nominal_h2
from episcan.wording import option

_LABELS = {"h2": "h²", "odds_ratio": "odds ratio", "maf": "MAF", "tag_r2": "r²"}


def spelled_out(design: StudyDesign) -> StudyDesign:
    """The same design with its defaults filled in, and without the values that its model ignores."""
    controls, cases = (None, None) if design.is_quantitative else design.sizes()
    h2, maf = (nominal_h2(design), common_maf(design)) if design.plants else (None, None)
    return replace(
        design, h2=h2, maf=maf, cases=cases, controls=controls, tag_r2=design.tag_r2 if design.plants else 1.0
    )


def in_lowest_terms(design: StudyDesign) -> StudyDesign:
    """The smallest design with the same ratio of cases to controls."""
    if design.is_quantitative:
        return replace(design, samples=FEWEST_SAMPLES)
    controls, cases = (size // math.gcd(*design.sizes()) for size in design.sizes())
    return replace(design, cases=cases, controls=controls)


def setting_of(design: StudyDesign, without: str = "") -> str:
    """The model and its parameters in a few words, less the field `without`."""
    values = {"h2": design.h2, "odds_ratio": design.odds_ratio, "maf": design.maf}
    values["tag_r2"] = None if design.tag_r2 == 1 else design.tag_r2
    given = (f"{_LABELS[name]} {value:g}" for name, value in values.items() if value is not None and name != without)
    return ", ".join([design.model, *given])


def sizes_of(design: StudyDesign) -> str:
    if design.is_quantitative:
        return f"{design.samples:,} samples"
    return f"{design.cases:,} cases and {design.controls:,} controls"


def _or_default(values: Any) -> list[Any]:
    return np.atleast_1d(values).tolist() or [None]


def design_grid(
    models: str | Sequence[str],
    h2: float | Sequence[float] = (),
    maf: float | Sequence[float] = (),
    cases: int | Sequence[int] = (),
    controls: int | Sequence[int] = (),
    samples: int | Sequence[int] = (),
    *,
    odds_ratio: float | Sequence[float] | None = None,
    tag_r2: float | Sequence[float] | None = None,
    **shared: Any,
) -> list[StudyDesign]:
    """Every combination of a model, a heritability or an odds ratio, a MAF, a `tag_r2` and a sample size.

    `cases` and `controls` go in pairs, unless one has a single value. `samples` takes their place for a quantitative
    trait. `shared` are further fields of `StudyDesign`, each given to the models that take it.
    """
    models, cases, controls = np.atleast_1d(models).tolist(), _or_default(cases), _or_default(controls)
    if len(cases) > 1 and len(controls) > 1 and len(cases) != len(controls):
        raise UsageError(
            f"{option('cases')} has {len(cases)} values and {option('controls')} has {len(controls)}. They go in "
            "pairs: give as many of each, or a single value for one."
        )
    combine: Any = zip if len(cases) == len(controls) else itertools.product
    sizes = [
        {"cases": n_cases, "controls": n_controls, "samples": n_samples}
        for (n_cases, n_controls), n_samples in itertools.product(combine(cases, controls), _or_default(samples))
    ]
    designs = []
    axes: list[Any] = [models, *map(_or_default, (h2, odds_ratio, maf, tag_r2)), sizes]
    for model, each_h2, each_ratio, each_maf, each_r2, size in itertools.product(*axes):
        fields = shared | {"odds_ratio": each_ratio} | ({} if each_r2 is None else {"tag_r2": each_r2})
        # An option that no model takes goes to them all, to be refused.
        own = {
            name: value
            for name, value in fields.items()
            if takes(model, name) or not any(takes(other, name) for other in models)
        }
        designs.append(StudyDesign(model, each_h2, each_maf, **size, **own))
    return list(dict.fromkeys(designs))
