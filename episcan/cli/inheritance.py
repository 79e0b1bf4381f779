"""Lets `follow-up` and `report` take the phenotype, the covariates and the filters from a result's record."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from episcan.cli.data_options import DATA_OPTIONS, FILE_OPTIONS, DataRequest
from episcan.cli.main import cli
from episcan.cli.run import Run
from episcan.data.provenance import Provenance, file_checksum
from episcan.errors import DataError
from episcan.io.genotypes.formats import find_filesets
from episcan.io.provenance import provenance_path, read_provenance
from episcan.wording import option

if TYPE_CHECKING:
    from episcan.data.dataset import Dataset

Options = dict[str, Any]
"""Values of options, by the names that click gives them."""

COVARIATE_OPTIONS = ("covar", "covar_name", "condition", "pcs")

_FILES = {*FILE_OPTIONS, "covar"}
_DISPENSABLE = {"extract", "exclude"}
"""These only narrow the SNPs, so the rows can be refitted without them."""
_CODING = ("case", "control", "quantitative")
_DEPENDENTS = {
    "pheno": ("pheno_name", *_CODING),
    "pheno_name": _CODING,
    "covar": ("covar_name",),
    **dict.fromkeys(_CODING, _CODING),
}
"""The recorded options that no longer apply once another value is given for one."""

no_inherit_option = click.option(
    "--no-inherit", is_flag=True, help="Take no phenotype, covariates or filters from RESULTS.json."
)


def _typed_options(context: click.Context) -> Options:
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE
    }


def _words(options: Options) -> list[str]:
    """Options as they would be typed."""
    words = []
    for name, value in options.items():
        if name == "not_snps":
            value = ",".join(value)
        for each in value if isinstance(value, tuple) else [value]:
            text = ",".join(each) if isinstance(each, tuple) else str(each)
            words += [option(name)] if each is True else [option(name), text]
    return words


def _recorded_options(record: Provenance) -> Options:
    """The options of the recorded command, with those that it inherited itself."""
    context, details = click.get_current_context(), record.details
    try:
        _, name, *typed = shlex.split(str(details.get("shard_command", record.command)))
        inherited = shlex.split(str(details.get("inherited", "")))
    except ValueError:  # a record that was written from Python has no command
        return {}
    if (command := cli.get_command(context, name)) is None:
        return {}
    options = _typed_options(command.make_context(name, inherited + typed, resilient_parsing=True))
    # The searches of release 0.1.0 took --covar only to find the column of --within.
    names = (*DATA_OPTIONS, *(COVARIATE_OPTIONS if details.get("covariates") else ()))
    return {name: options[name] for name in names if options.get(name) is not None}


def _has_checksum(path: Path, checksums: set[str | None]) -> bool:
    try:
        return path.is_file() and file_checksum(path) in checksums
    except OSError:
        return False


class Inheritance:
    """What the record of `results` adds to the options of the running command."""

    def __init__(self, run: Run, results: str, data: DataRequest, is_wanted: bool) -> None:
        self._run, self._results, self._data = run, results, data
        record = read_provenance(results) if is_wanted else None
        self._record = record if record and record.describes(results) else Provenance()
        self.options: Options = {}
        """What `read` inherited."""

    def read(self, further: tuple[str, ...] = ()) -> "Dataset":
        """Read DATA with the recorded options if it is the record's cohort, and otherwise as it was asked for.

        `further` names the covariate options that the command wants too. It finds them in `options`.
        """
        self._run.check(inputs=self._data.paths)
        wanted, dataset = self._not_given(further), None
        if not wanted:
            return self._data.read()
        if not all(Path(fileset.files[0]).is_file() for fileset in find_filesets(self._data.path)):
            self._run.warn(f"Nothing is inherited from {provenance_path(self._results)}, since DATA is not a file.")
            return self._data.read()
        try:
            options = self._with_files_found(wanted)
            self._run.check(inputs=[value for name, value in options.items() if name in _FILES])
            own = {name: value for name, value in options.items() if name in (*DATA_OPTIONS, "covar")}
            dataset = replace(self._data, options=self._data.options | own).read()
        except DataError as error:
            if self._is_same_file():
                advice = f"That is with the options of {provenance_path(self._results)}: {shlex.join(_words(wanted))}."
                raise DataError(f"{error} {advice} To do without them, give --no-inherit.") from None
        if dataset is None or not (self._is_same_cohort(dataset) or self._is_same_file()):
            if dataset is None or own:
                dataset = self._data.read()
            self._run.tell(f"Nothing is inherited from {provenance_path(self._results)}: DATA is not its cohort.")
            return dataset
        self.options = options
        if options:
            self._run.tell(f"Inherited from {provenance_path(self._results)}: {shlex.join(_words(options))}")
        return dataset

    def details(self) -> dict[str, str]:
        """What FILE.json says of it, so that the next command can inherit the same."""
        return {"inherited": shlex.join(_words(self.options))} if self.options else {}

    def _not_given(self, further: tuple[str, ...]) -> Options:
        recorded, given = _recorded_options(self._record), _typed_options(click.get_current_context())
        outdated = set(given)
        for name in given.keys() & _DEPENDENTS.keys():
            if not self._is_as_recorded(name, given[name], recorded.get(name)):
                outdated.update(_DEPENDENTS[name])
        if "covar_name" in given and self._names_columns(recorded.get("covar", "")):
            outdated.add("covar")
        if recorded.keys() & {"keep_if", "remove_if"} or self._record.details.get("exposure"):
            further = (*further, "covar")  # it may hold their columns
        return {name: recorded[name] for name in (*DATA_OPTIONS, *further) if name in recorded.keys() - outdated}

    def _names_columns(self, covar: str) -> bool:
        """Whether a recorded --covar listed columns of DATA, as it may, rather than a file or a stream."""
        return covar not in self._record.input_checksums and covar != "-" and "/" not in covar

    def _is_as_recorded(self, name: str, given: Any, recorded: Any) -> bool:
        if name in _FILES:
            return given == recorded or _has_checksum(Path(given), {self._record.input_checksums.get(recorded)})
        return str(given).lower() == str(recorded).lower()

    def _with_files_found(self, options: Options) -> Options:
        """The options, with each file's name as it is from here. A file counts only if its content is the same."""
        found = dict(options)
        for name in (name for name in options if name in _FILES):
            typed, checksum = options[name], self._record.input_checksums.get(options[name])
            if name == "covar" and self._names_columns(typed):
                continue
            if path := next((path for path in self._places(Path(typed)) if _has_checksum(path, {checksum})), None):
                found[name] = str(path)
                continue
            problem = f"{typed}, the results' {option(name)}, {'has changed' if Path(typed).is_file() else 'is gone'}."
            if name not in _DISPENSABLE:
                raise DataError(f"{problem} Give {option(name)} with the file to use.")
            self._run.warn(f"{problem} It is not applied.")
            del found[name]
        return found

    def _places(self, typed: Path) -> Iterator[Path]:
        """Where a file may be, since the recorded command may have run in another folder or on another machine."""
        yield typed
        results = Path(self._results).absolute()
        yield from (folder / typed for folder in results.parents)
        yield from (beside.parent / typed.name for beside in (results, Path(self._data.paths[0])))

    def _is_same_cohort(self, dataset: "Dataset") -> bool:
        from episcan.data.fingerprint import is_same_cohort
        from episcan.io.results import typed_record

        return bool(is_same_cohort(dataset, typed_record(self._record, self._results).fingerprint))

    def _is_same_file(self) -> bool:
        checksums: set[str | None] = set(self._record.input_checksums.values())
        return any(_has_checksum(Path(fileset.files[0]), checksums) for fileset in find_filesets(self._data.path))
