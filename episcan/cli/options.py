"""Options and option types that several commands share."""

import math
from typing import Any

import click

from episcan.defaults import DEFAULT_ALPHA, DEFAULT_SEED


class InputFile(click.Path):
    """A file to read, as `str`. No output may replace it, and FILE.json records its checksum."""

    def __init__(self) -> None:
        # The reader reports a file that is absent or unreadable, as bad data rather than bad usage.
        super().__init__(readable=False)
        self.name = "file"


class OutputFile(click.Path):
    """A file to write, as `str`. It is checked before the work starts."""

    def __init__(self) -> None:
        super().__init__(readable=False)
        self.name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("the name is empty.", param, ctx)
        return super().convert(value, param, ctx)


class Number(click.FloatRange):
    """`click.FloatRange`, which lets NaN through, for finite numbers only."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class CommaList(click.ParamType):
    """Values of one type with commas between them, as a tuple without repeats."""

    def __init__(self, item: click.ParamType = click.STRING) -> None:
        self._item = item
        self.name = f"{item.name},..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[Any, ...]:
        parts = [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        if value != () and not parts:
            self.fail("give at least one value.", param, ctx)
        return tuple(dict.fromkeys(self._item.convert(part, param, ctx) for part in parts))


seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=DEFAULT_SEED,
    metavar="N",
    help="Seed of the random numbers; the same seed gives the same result.",
)

alpha_option = click.option(
    "--alpha",
    type=Number(0, 1, min_open=True, max_open=True),
    default=DEFAULT_ALPHA,
    help="Family-wise significance level.",
)
