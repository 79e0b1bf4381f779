"""The parameters of the three searches, with their defaults, limits and help.

The Python calls take them as keywords, and the command line makes its options from them. This module loads no library,
so help appears quickly.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar

from episcan.checks import check_choice, check_range
from episcan.errors import UsageError
from episcan.wording import option

HIGHEST_RULE_ORDER = 12

_RULE_LENGTH, _PUBLISHED_RULE_LENGTH = 3, 30
_MODEL_LENGTH, _PUBLISHED_MODEL_LENGTH = 10, 20
_PUBLISHED_ORDERS = (2, 3, 4)
_PATIENCE, _PUBLISHED_PATIENCE = 20, 10_000


def _parameter(default: Any, text: str, *limits: float, **facts: Any) -> Any:
    """A field with its help and its lowest and highest value.

    Further facts are `choices`; `shown`, a default that depends on other fields; and `report_only`, for a parameter
    that does not change the search itself and so is no part of a null.
    """
    return field(default=default, metadata={"help": text, "limits": limits, **facts})


@dataclass(frozen=True, kw_only=True)
class SearchParameters:
    """Each search's own parameters default to its paper's values, where the paper gives them."""

    name: ClassVar[str]
    title: ClassVar[str]

    as_published: bool = _parameter(False, "Run the paper's algorithm alone, without the default's improvements.")
    beam: int | None = _parameter(
        None, "Rules of each size that the local search extends; fewer in larger studies.", 1, 100_000
    )
    exhaustive: bool = _parameter(False, "Start from a scan of every pair, however large the study is.")

    def __post_init__(self) -> None:
        for parameter in fields(self):
            value = getattr(self, parameter.name)
            if value is not None and parameter.metadata["limits"]:
                check_range(parameter.name, value, *parameter.metadata["limits"])
            if "choices" in parameter.metadata:
                check_choice(parameter.name, value, parameter.metadata["choices"])
        if self.beam is not None and self.as_published:
            raise UsageError(
                f"{option('as_published')} has no local search, so it takes no {option('beam')}. Leave one of them out."
            )
        if self.exhaustive and self.as_published:
            raise UsageError(
                f"{option('as_published')} starts from no scan, so it takes no {option('exhaustive')}. "
                "Leave one of them out."
            )

    @classmethod
    def of_search(cls) -> list[str]:
        """The names of the parameters that change the search itself."""
        return [parameter.name for parameter in fields(cls) if "report_only" not in parameter.metadata]

    @classmethod
    def for_power_study(cls, order: int) -> dict[str, Any]:
        """The keywords with which a power study looks for an effect of `order` SNPs."""
        return {}

    def options(self) -> dict[str, Any]:
        """The parameters of the search itself, as JSON. A null file holds a hash of them, in this order."""
        values = asdict(self)
        return json.loads(json.dumps({name: values[name] for name in self.of_search()}, default=int))


@dataclass(frozen=True, kw_only=True)
class GearmParameters(SearchParameters):
    name: ClassVar[str] = "gearm"
    title: ClassVar[str] = "grammatical evolution of association rules (GEARM)"

    top: int = _parameter(10, "Rules to report, up to the number that are kept.", 1, 100_000, report_only=True)
    population: int = _parameter(250, "Individuals in a generation.", 2, 100_000)
    generations: int = _parameter(250, "Generations in a run.", 1, 10**9)
    keep_rules: int = _parameter(150, "Best rules that the signals count; as published, they also breed.", 1, 100_000)
    crossover_rate: float = _parameter(0.9, "Share of children that have two parents.", 0.0, 1.0)
    mutation_rate: float = _parameter(
        0.1, "Chance that a codon is redrawn; as published, that a child has one redrawn.", 0.0, 1.0
    )
    wraps: int = _parameter(2, "Times that the mapping may reread a chromosome.", 0, 100)
    min_codons: int = _parameter(10, "Length of the shortest chromosome.")
    max_codons: int = _parameter(100, "Length of the longest chromosome.", 1, 1000)
    folds: int = _parameter(10, "Folds of the cross-validation.", 2, 100)
    max_order: int | None = _parameter(
        None, "The most SNPs in a rule.", shown=f"{_RULE_LENGTH}, or {_PUBLISHED_RULE_LENGTH} as published"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("min_codons", self.min_codons, 1, self.max_codons)
        if self.max_order is None:
            object.__setattr__(self, "max_order", _PUBLISHED_RULE_LENGTH if self.as_published else _RULE_LENGTH)
        check_range("max_order", self.max_order, 1, _PUBLISHED_RULE_LENGTH if self.as_published else 4)


@dataclass(frozen=True, kw_only=True)
class DbmpsoParameters(SearchParameters):
    name: ClassVar[str] = "dbmpso"
    title: ClassVar[str] = "particle swarm optimisation (DBM-PSO)"

    order: Any = _parameter(
        None,
        f"Report the best rule of exactly so many SNPs, up to {HIGHEST_RULE_ORDER}.",
        shown="as many as the data supports, up to 4; or 2-4 as published",
    )
    direction: str = _parameter("both", "Which kind of rule dbmpso looks for.", choices=("risk", "protection", "both"))
    variant: str = _parameter(
        "dbm",
        "What moves dbmpso's swarm: the double-bottom map, the logistic map or random numbers.",
        choices=("dbm", "cpso", "pso"),
    )
    particles: int = _parameter(100, "Size of the swarm.", 1, 100_000)
    iterations: int = _parameter(100, "Moves of the swarm.", 1, 10**9)
    inertia_start: float = _parameter(0.9, "Inertia weight at the first move.", 0.0, 10.0)
    inertia_end: float = _parameter(0.4, "Inertia weight at the last move.", 0.0, 10.0)
    c1: float = _parameter(2.0, "Pull towards the best position of the particle.", 0.0, 10.0)
    c2: float = _parameter(2.0, "Pull towards the best position of the swarm.", 0.0, 10.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order is None:
            object.__setattr__(self, "order", _PUBLISHED_ORDERS if self.as_published else None)
            return
        orders = tuple(sorted(set(self.order))) if isinstance(self.order, Iterable) else (self.order,)
        if not orders:
            raise UsageError(f"{option('order')} is empty. Give one or more numbers of SNPs.")
        object.__setattr__(self, "order", orders)
        for order in orders:
            check_range("order", order, 1, HIGHEST_RULE_ORDER)

    @classmethod
    def for_power_study(cls, order: int) -> dict[str, Any]:
        return {"order": max(order, 2)}


@dataclass(frozen=True, kw_only=True)
class GabaParameters(SearchParameters):
    name: ClassVar[str] = "gaba"
    title: ClassVar[str] = "a genetic algorithm over Boolean models (GABA)"

    population: int = _parameter(300, "Models in an iteration.", 3, 100_000)
    keep_models: int = _parameter(90, "Best models that live on and breed.")
    mutation_rate: float = _parameter(0.2, "Chance that a test of a mutated model changes.", 0.0, 1.0)
    patience: int | None = _parameter(
        None,
        "Stop after N iterations without a better model.",
        *(1, 10**12),
        shown=f"{_PATIENCE}, or {_PUBLISHED_PATIENCE:,} as published",
    )
    max_tests: int | None = _parameter(
        None,
        "The most genotype tests in a model.",
        *(1, 100),
        shown=f"{_MODEL_LENGTH}, or {_PUBLISHED_MODEL_LENGTH} as published",
    )
    folds: int = _parameter(10, "Folds for cv_accuracy; 0 skips it.", 0, 100, report_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("keep_models", self.keep_models, 2, self.population - 1)
        if self.patience is None:
            object.__setattr__(self, "patience", _PUBLISHED_PATIENCE if self.as_published else _PATIENCE)
        if self.max_tests is None:
            object.__setattr__(self, "max_tests", _PUBLISHED_MODEL_LENGTH if self.as_published else _MODEL_LENGTH)
        if self.folds == 1:
            raise UsageError(
                f"{option('folds', 1)} leaves no samples to search. Give at least 2, or 0 for no cv_accuracy."
            )

    @classmethod
    def for_power_study(cls, order: int) -> dict[str, Any]:
        return {"folds": 0}  # no column of a power study needs the cross-validation
