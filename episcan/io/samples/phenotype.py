"""From a phenotype column to a trait, and the labels of cases and controls."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.data.snps import original_name
from episcan.data.table import Texts
from episcan.data.trait import CASE, CONTROL, UNKNOWN, CaseControl, Trait
from episcan.errors import DataError, UsageError
from episcan.io.cells import as_number, is_missing, plain_name
from episcan.io.samples.measurements import has_many_numbers, read_measurements
from episcan.wording import listed, option, quoted

_USUAL_NAME = re.compile(
    r"class|target|response|status|pheno(type)?1?|casecontrol|casectrl|case|iscase|affected|affection|disease"
    r"|outcome|label|trait|diagnosis|(case|casecontrol|cc|disease|affection)status",
    re.ASCII,
)
_CASE_WORDS = frozenset({"case", "cases", "true", "t", "yes", "y", "affected"})
_CONTROL_WORDS = frozenset({"control", "controls", "ctrl", "false", "f", "no", "n", "unaffected"})


@dataclass(frozen=True)
class Labels:
    """The values that the user gave for --case and --control; each may list several, with commas."""

    case: str | None = None
    control: str | None = None
    is_quantitative: bool = False


def usual_phenotypes(names: Iterable[str]) -> list[str]:
    """Those of `names` that phenotype columns usually have."""
    plain = {name: plain_name(original_name(name)) for name in names}
    usual = [name for name in plain if _USUAL_NAME.fullmatch(plain[name])]
    return usual or [name for name in plain if plain[name] in ("y", "cc")]


def is_group_word(cell: str) -> bool:
    return cell.lower() in _CASE_WORDS | _CONTROL_WORDS


def read_trait(values: Texts, labels: Labels, where: str, *, plink: bool) -> tuple[Trait, str]:
    """The trait in a column, and a sentence that says how it was read."""
    names_groups = labels.case is not None or labels.control is not None
    if names_groups and labels.is_quantitative:
        raise UsageError(f"{option('quantitative')} cannot go with {option('case')} or {option('control')}.")
    if labels.is_quantitative or (not names_groups and has_many_numbers(values)):
        return read_measurements(values, where)
    status, note = code_status(values, labels, where, plink=plink)
    return CaseControl(status), note


def code_status(values: Texts, labels: Labels, where: str, *, plink: bool) -> tuple[NDArray[np.int8], str]:
    """Each value's status, and the mapping as a sentence. In PLINK's own files 0 is missing beside 1 and 2."""
    counts = Counter(values.tolist())
    levels = {value: _level(value) for value in counts}
    seen = {level: value for value, level in reversed(levels.items()) if not is_missing(level)}
    cases, controls = _given(labels.case, seen, where), _given(labels.control, seen, where)
    named = cases | controls
    zero_is_missing = plink and "2" in seen and seen.keys() <= {"0", "1", "2"} and "0" not in named
    if zero_is_missing:
        seen.pop("0", None)
    if plink and not named and seen.keys() == {"0", "1"}:
        _refuse_few_zeros(sum(counts[value] for value in counts if levels[value] == "0"), counts[seen["1"]], where)
    cases, controls = _complete(cases, controls, seen, where) if named else _usual_groups(seen, where, plink)
    codes = {
        value: CASE if level in cases else CONTROL if level in controls else UNKNOWN for value, level in levels.items()
    }
    status = np.fromiter(map(codes.__getitem__, values.tolist()), np.int8, len(values))
    case_text, control_text = (
        " or ".join(seen.get(level, level) for level in sorted(group & seen.keys() or group)[:6])
        for group in (cases, controls)
    )
    zero = ", 0 = missing" if zero_is_missing and "0" in levels.values() else ""
    return status, f"Phenotype from {where}: {case_text} = case, {control_text} = control{zero}."


def _refuse_few_zeros(zeros: int, ones: int, where: str) -> None:
    """To PLINK these are controls and missing values, and few studies have nine cases to a control."""
    if 9 * zeros < ones:
        raise DataError(
            f"The phenotype in {where} has {ones:,} ones and only {zeros:,} zeros, which PLINK reads as controls and "
            f"missing values. If 1 means a case, give {option('case', 1)}; otherwise give another phenotype."
        )


def _level(value: str) -> str:
    number = as_number(value)
    return value.casefold() if number is None else f"{number + 0.0:.15g}"


def _given(label: str | None, seen: dict[str, str], where: str) -> set[str]:
    if label is None:
        return set()
    parts = [label] if _level(label) in seen else label.split(",")
    levels = {_level(part.strip()) for part in parts}
    if absent := levels - seen.keys():
        raise DataError(
            f"No sample has {listed(sorted(absent))} in {where}. "
            f"Choose {option('case')} and {option('control')} from its values: {_values(seen)}."
        )
    return levels


def _complete(cases: set[str], controls: set[str], seen: dict[str, str], where: str) -> tuple[set[str], set[str]]:
    if cases & controls:
        raise UsageError(
            f"{option('case')} and {option('control')} both name {quoted(min(cases & controls))}. Give different "
            "values."
        )
    rest = seen.keys() - cases - controls
    if not (cases and controls) and len(rest) != 1:
        raise DataError(
            f"The phenotype in {where} has the values {_values(seen)}. Give both {option('case')} and "
            f"{option('control')}; each takes one value or several with commas."
        )
    return cases or rest, controls or rest


def _usual_groups(seen: dict[str, str], where: str, plink: bool) -> tuple[set[str], set[str]]:
    levels = set(seen)
    if levels == {"0", "1"}:
        return {"1"}, {"0"}
    if levels == {"1", "2"} or (plink and levels in ({"1"}, {"2"})):
        return {"2"}, {"1"}
    if levels and levels <= _CASE_WORDS | _CONTROL_WORDS:
        return levels & _CASE_WORDS or {"case"}, levels & _CONTROL_WORDS or {"control"}
    start = f"The phenotype in {where}"
    other = f"Choose another phenotype with {option('pheno')} or {option('pheno_name')}"
    if not levels or (plink and levels == {"0"}):
        raise DataError(f"{start} is missing for every sample. {other}.")
    if len(levels) == 1:
        raise DataError(f"{start} has one group only ({_values(seen)}), and cases and controls are needed. {other}.")
    or_measured = "" if None in map(as_number, levels) else f", or give {option('quantitative')} for a measurement"
    raise DataError(
        f"{start} has the values {_values(seen)}, not two groups with usual labels. "
        f"Say which is which with {option('case')} and {option('control')}{or_measured}."
    )


def _values(seen: dict[str, str], limit: int = 10) -> str:
    return listed(sorted(seen.values()), limit)
