"""Every method by name. `permute`, `power`, `report` and the command line all learn of a method from here."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from episcan.methods.parameters import DbmpsoParameters, GabaParameters, GearmParameters, SearchParameters

if TYPE_CHECKING:
    from episcan.methods.search.base import Search
    from episcan.methods.search.result import SearchResult

SCAN = "ii-scan"
SEARCHES: dict[str, type[SearchParameters]] = {
    parameters.name: parameters for parameters in (GearmParameters, DbmpsoParameters, GabaParameters)
}
METHODS = [SCAN, *SEARCHES]


def search_function(name: str) -> Callable[..., "SearchResult"]:
    """The Python call of a search: the function of that name in the module of that name, imported only now."""
    return getattr(importlib.import_module(f"episcan.methods.{name}"), name)


def make_search(name: str, **parameters: Any) -> "Search":
    """A search with its parameters: the class of that name, capitalised, in the same module."""
    return getattr(importlib.import_module(f"episcan.methods.{name}"), name.capitalize())(**parameters)
