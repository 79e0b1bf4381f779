"""Pieces of the sentences that summaries and errors share."""

from collections.abc import Mapping


def counted(number: int, noun: str) -> str:
    """The number with the noun, given in either form, in the singular or the plural."""
    return f"{number:,} {noun.removesuffix('s')}{'s' * (number != 1)}"


def tally(counts: Mapping[str, int], separator: str = ", ") -> str:
    """Each label that occurs, after its count."""
    return separator.join(f"{count:,} {label}" for label, count in counts.items() if count)
