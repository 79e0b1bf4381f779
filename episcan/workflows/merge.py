"""Joins the shards of a scan or of its permutations into the result of the single run."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from episcan.data.hits import Record
from episcan.data.table import Table
from episcan.engine.job import Part, State
from episcan.errors import DataError, UsageError
from episcan.inference.null import DESIGN_KEYS, Null
from episcan.inference.null_shard import null_from
from episcan.inference.verdicts import Verdict
from episcan.io.files import FilePath
from episcan.io.output import write_result
from episcan.io.shard_file import part_chunks, read_part
from episcan.methods.registry import SCAN
from episcan.methods.scan.result import COLUMN, ScanResult, shown_result
from episcan.methods.scan.retention import Retention
from episcan.version import __version__
from episcan.wording import option

_RECORD_FIELDS = (
    {"n_tests": "tests"}
    | {
        name: name
        for name in ("alpha", "threshold", "lrt_threshold", "permutations", "covariates", "fingerprint", "calibration")
    }
    | {"adjust": "adjust", "exposure": "exposure", "permuted": "permuted"}
)
"""The fields of a scan's record that a shard stores, by their names in its header."""
_NO_BACKGROUND: dict[str, Any] = {"leads": None, "background": {}}
"""The fields of a record that a shard has only if some of its sets needed the checks."""
_PARTS_AT_ONCE = 16
_MISSING_NAMED = 20

_DIFFERING_INPUTS = {
    "version": "another version of episcan",
    **{key: DESIGN_KEYS[key] for key in ("data", "sets", "options", "strata")},
    "permutations": "another number of permutations",
    "null": "another null",
    "exposure": "another exposure",
    "covariates": "other covariates",
    "names": "other SNP names or positions",
    "chromosomes": "other SNP names or positions",
}
_DIFFERING_OPTIONS = {
    "statistic": ("stat", "method"),
    "order": ("order",),
    "seed": ("seed",),
    "first": ("first",),
    "alpha": ("alpha",),
    "keeps_passing": ("top",),
    "best": ("top",),
    "only": ("only",),
    "max_p": ("max_p",),
    "least_bits": ("min_ii", "margin"),
}

ShardInput = FilePath | Part | ScanResult | Null


def part_of(result: ScanResult | Null) -> Part:
    """All that `merge` needs of a result that was made with `shard`."""
    part: Part | None = getattr(result, "part", None)
    if part is None:
        raise UsageError("This result is whole. Only one that was made with `shard` can be merged.")
    analysis = part.analysis | {"version": __version__}
    if isinstance(result, ScanResult):
        analysis |= {key: getattr(result.record, name) for key, name in _RECORD_FIELDS.items()}
        analysis["formats"] = result.table.formats
        analysis |= result.record.entries(*_NO_BACKGROUND)
    return replace(part, analysis=analysis)


def write_shard(result: ScanResult | Null, path: FilePath) -> None:
    """Write a result that was made with `shard`, for `merge`."""
    write_result(part_chunks(part_of(result)), path)


def merge(parts: Iterable[ShardInput]) -> ScanResult | Null:
    """The single run's result, from all its shards in any order: their files, or results made with `shard`."""
    return merge_parts(parts)[0]


def merge_parts(sources: Iterable[ShardInput]) -> tuple[ScanResult | Null, dict[str, Any]]:
    """`merge`, and the provenance that the first part carries. Only a few parts are in memory at a time."""
    parts = _checked(sources)
    first = next(parts)
    if first.command == SCAN:
        return _join_scan(first, parts), first.record
    return _join_null(first.analysis, (part.arrays for part in chain([first], parts))), first.record


def _join_null(analysis: dict[str, Any], parts: Iterator[State]) -> Null:
    maxima = next(parts)
    for part in parts:
        maxima = {name: np.maximum(values, part[name]) for name, values in maxima.items()}
    design = {name: value for name, value in analysis.items() if name in DESIGN_KEYS}
    numbers = range(analysis["first"], analysis["first"] + analysis["permutations"])
    return null_from(maxima, numbers, analysis["seed"], design, None)


def _rows_of(part: Part) -> State:
    """The rows of a shard of a scan. Format 1 had no `max_p`, and two verdicts fewer to count."""
    arrays = part.arrays
    cut = np.pad(arrays["cut"], (0, len(Verdict) - len(arrays["cut"])))
    return {"has_wanted_p": np.ones(len(arrays["sets"]), bool)} | arrays | {"cut": cut}


def _join_scan(first: Part, parts: Iterator[Part]) -> ScanResult:
    analysis, rows = first.analysis, _rows_of(first)
    only = tuple(map(Verdict, analysis.get("only", ())))
    retention = Retention(
        analysis["best"], analysis["keeps_passing"], only, analysis.get("max_p"), bool(analysis.get("exposure"))
    )
    while some := list(islice(parts, _PARTS_AT_ONCE)):
        rows = retention.combine(rows, *map(_rows_of, some))
        analysis = next((part.analysis for part in some if part.analysis["leads"] is not None), analysis)
    columns = {name.removeprefix(COLUMN): values for name, values in rows.items() if name.startswith(COLUMN)}
    stored = {name: analysis[key] for key, name in _RECORD_FIELDS.items() if key in analysis}
    stored |= {name: analysis[name] for name in _NO_BACKGROUND if name in analysis}
    record = Record(statistic=analysis["statistic"], **stored)
    return shown_result(Table(columns, analysis["formats"]), rows, retention.shown(rows) & rows["shown"], record)


def _checked(sources: Iterable[ShardInput]) -> Iterator[Part]:
    """The parts, as long as they belong together; at the end, an error unless all were there."""
    names: dict[int, str] = {}
    first = None
    for place, source in enumerate(sources, 1):
        if isinstance(source, str | os.PathLike):
            name, part = os.fspath(source), read_part(source)
        else:
            name, part = f"item {place}", source if isinstance(source, Part) else part_of(source)
        # Every part is compared with the first that has a background, once there is one.
        first = first or part
        if cause := _difference(first, part):
            raise DataError(
                f"{name} does not belong with {next(iter(names.values()))}: it was made with {cause}. "
                f"Give the shards of one run, made by commands that differ only in {option('shard')}."
            )
        if part.shard.number in names:
            raise DataError(f"{name} repeats shard {part.shard}, which is {names[part.shard.number]}. Give it once.")
        names[part.shard.number] = name
        first = part if first.analysis.get("leads") is None else first
        yield part
    if first is None:
        raise UsageError("There are no parts to merge.")
    count = first.shard.count
    if n_missing := count - len(names):
        numbers = islice((number for number in range(1, count + 1) if number not in names), _MISSING_NAMED)
        more = f" and {n_missing - _MISSING_NAMED:,} more" if n_missing > _MISSING_NAMED else ""
        raise DataError(
            f"Missing: shard {', '.join(f'{number}/{count}' for number in numbers)}{more}. "
            f"Run what is missing with {option('shard')}, and give all {count:,} files."
        )


def _difference(first: Part, other: Part) -> str | None:
    if other.command != first.command:
        return f"{other.command}, not {first.command}"
    if other.shard.count != first.shard.count:
        return f"{option('shard')} {other.shard}, not K/{first.shard.count}"
    if other.analysis | _NO_BACKGROUND == first.analysis | _NO_BACKGROUND:
        backgrounds = [[part.analysis.get(key) for key in _NO_BACKGROUND] for part in (first, other)]
        are_fitted = all(leads is not None for leads, _ in backgrounds)
        return "another background" if are_fitted and backgrounds[0] != backgrounds[1] else None
    options = {key: f"another {' or '.join(map(option, names))}" for key, names in _DIFFERING_OPTIONS.items()}
    causes = (_DIFFERING_INPUTS | options).items()
    differences = (cause for key, cause in causes if other.analysis.get(key) != first.analysis.get(key))
    return next(differences, "other data or options")
