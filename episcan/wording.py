"""Pieces of the sentences that summaries and errors share."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

_FLAGS_UNLIKE_KEYWORDS = {"chromosomes": "chr", "covariates": "covar_name"}
_IRREGULAR_PLURALS = {"search": "searches", "locus": "loci", "category": "categories"}
_on_command_line = False


@contextlib.contextmanager
def options_as_flags() -> Iterator[None]:
    """Within this block, messages from every thread name options as the command line spells them."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def as_the_caller_words(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, made to name options in another process as they are named here."""
    return partial(_with_flags, function) if _on_command_line else function


def _with_flags(function: Callable[..., Any], *arguments: Any) -> Any:
    with options_as_flags():
        return function(*arguments)


def option(keyword: str, value: object = None) -> str:
    """An option as the user writes it: `--pheno-name CAD` in a shell, and `pheno_name='CAD'` in Python."""
    if _on_command_line:
        flag = "--" + _FLAGS_UNLIKE_KEYWORDS.get(keyword, keyword).replace("_", "-")
        return flag if value is None else f"{flag} {value}"
    return f"`{keyword}`" if value is None else f"`{keyword}={value!r}`"


def singular(noun: str) -> str:
    """The singular of a noun that is given in either form. Of several words, the last is the noun."""
    for one, several in _IRREGULAR_PLURALS.items():
        if noun.endswith((one, several)):
            return noun.removesuffix(several).removesuffix(one) + one
    return noun.removesuffix("s")


def counted(number: int, noun: str) -> str:
    """The number with the noun, given in either form, in the singular or the plural."""
    one = singular(noun)
    start, space, last = one.rpartition(" ")
    return f"1 {one}" if number == 1 else f"{number:,} {start}{space}{_IRREGULAR_PLURALS.get(last, last + 's')}"


def agreeing(number: int, one: str, several: str) -> str:
    """The number with the words that agree with it, as in "1 is" and "2 are"."""
    return f"{number:,} {one if number == 1 else several}"


def joined(parts: Iterable[str]) -> str:
    """A list for a sentence: "a, b and c"."""
    *others, last = list(parts) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def duration(seconds: float) -> str:
    """A time as one would say it: "40 s", "12 min", "3.5 h"."""
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:,.1f} days"


def tally(counts: Mapping[str, int], separator: str = ", ") -> str:
    """Each label that occurs, after its count."""
    return separator.join(f"{count:,} {label}" for label, count in counts.items() if count)


def quoted(text: str) -> str:
    """A user's text in quotes, shortened if it is long."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(texts: Iterable[str], limit: int = 6) -> str:
    """The first few of `texts` in quotes, for a message."""
    first = list(islice(texts, limit + 1))
    return ", ".join(map(quoted, first[:limit])) + (", ..." if len(first) > limit else "") if first else "none"
