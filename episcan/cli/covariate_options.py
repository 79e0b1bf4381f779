"""The options that say what the tests are adjusted for."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from episcan.cli.options import CommaList, InputFile
from episcan.errors import UsageError

if TYPE_CHECKING:
    from episcan.data.dataset import Dataset


@dataclass(frozen=True)
class CovariateRequest:
    path: str | None
    names: tuple[str, ...]
    condition: tuple[str, ...]
    pcs: int

    def inheriting(self, options: dict[str, Any]) -> "CovariateRequest":
        """The request with the values that `options` has for its options."""
        return CovariateRequest(
            options.get("covar", self.path),
            _joined(options["covar_name"]) if "covar_name" in options else self.names,
            options.get("condition", self.condition),
            options.get("pcs", self.pcs),
        )

    def resolve(self, dataset: "Dataset") -> tuple["Dataset", dict[str, Any]]:
        """The dataset with the file's columns and the record of its join, and the arguments of `Adjustment.of`."""
        from episcan.io.samples.covariates import read_covariates

        path, names = self.path, self.names
        if path is not None and not os.path.lexists(path) and not names:
            parts = tuple(part.strip() for part in path.split(","))
            if {part.lower() for part in parts} <= {column.lower() for column in dataset.samples.columns}:
                path, names = None, parts
        elif path is not None and not any(dataset.samples.ids) and _is_source(path, dataset):
            if not names:
                raise UsageError(f"{path} is the genotype table. Say which of its columns to use with --covar-name.")
            path = None
        dataset, covariates = read_covariates(dataset, path, names)
        snps = [snp for group in self.condition for snp in dataset.whole.index.split_list(group)]
        return dataset, {"covariates": covariates, "condition": snps, "pcs": self.pcs}


def _joined(groups: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    return tuple(name for group in groups for name in group)


def _is_source(path: str, dataset: "Dataset") -> bool:
    return Path(path).resolve() == Path(next(iter(dataset.origin.checksums))).resolve()


def covariate_options(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Add --covar, --covar-name, --condition and --pcs to a command, which gets them as `covar: CovariateRequest`."""

    @click.option("--covar", type=InputFile(), help="Adjust for the columns of this file, joined by sample ID.")
    @click.option(
        "--covar-name",
        type=CommaList(),
        multiple=True,
        metavar="A,B",
        help="Adjust for just these columns, of --covar, --pheno or the table itself.",
    )
    @click.option("--condition", multiple=True, metavar="SNP,...", help="Adjust for these SNPs' genotypes.")
    @click.option("--pcs", type=click.IntRange(0), default=0, metavar="K", help="Adjust for K ancestry components.")
    @functools.wraps(callback)
    def with_covariates(
        *arguments: Any, covar: str | None, covar_name: Any, condition: Any, pcs: int, **options: Any
    ) -> Any:
        return callback(*arguments, covar=CovariateRequest(covar, _joined(covar_name), condition, pcs), **options)

    return with_covariates
