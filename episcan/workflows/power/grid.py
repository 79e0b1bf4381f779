"""The settings of a power study."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from episcan.errors import UsageError
from episcan.simulate.design import StudyDesign, takes
from episcan.simulate.models import causal_maf, nominal_h2
from episcan.wording import option


def spelled_out(design: StudyDesign) -> StudyDesign:
    """The same design with its defaults filled in, and without the values that its model ignores."""
    controls, cases = (None, None) if design.is_quantitative else design.sizes()
    h2, maf = (nominal_h2(design), causal_maf(design)) if design.plants else (None, None)
    return replace(design, h2=h2, maf=maf, cases=cases, controls=controls)


def _or_default(values: Any) -> list[Any]:
    return np.atleast_1d(values).tolist() or [None]


def design_grid(
    models: str | Sequence[str],
    h2: float | Sequence[float] = (),
    maf: float | Sequence[float] = (),
    cases: int | Sequence[int] = (),
    controls: int | Sequence[int] = (),
    samples: int | Sequence[int] = (),
    **shared: Any,
) -> list[StudyDesign]:
    """Every combination of a model, a heritability, a MAF and a sample size.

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
    for model, each_h2, each_maf, size in itertools.product(models, _or_default(h2), _or_default(maf), sizes):
        # An option that no model takes goes to them all, to be refused.
        own = {
            name: value
            for name, value in shared.items()
            if takes(model, name) or not any(takes(other, name) for other in models)
        }
        designs.append(StudyDesign(model, each_h2, each_maf, **size, **own))
    return designs
