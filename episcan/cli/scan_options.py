"""The options that say what a scan, or its permutations, will test."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from episcan.cli.options import InputFile
from episcan.defaults import ADJUSTMENTS, AUTO, DEFAULT_ORDER, DEFAULT_STATISTIC, HIGHEST_SCAN_ORDER
from episcan.models.statistics import STATISTICS

if TYPE_CHECKING:
    from episcan.data.dataset import Dataset

order_option = click.option(
    "--order",
    type=click.IntRange(1, HIGHEST_SCAN_ORDER),
    default=DEFAULT_ORDER,
    metavar="1|2|3",
    help="Test single SNPs, pairs, triples or sets of four.",
)
stat_option = click.option(
    "--stat",
    type=click.Choice(list(STATISTICS)),
    default=DEFAULT_STATISTIC,
    help="Rank by interaction information, joint association, the likelihood-ratio test or MDR's accuracy.",
)
exposure_option = click.option(
    "--exposure",
    metavar="COLUMN",
    help="Test each SNP against this column of --covar, --pheno or DATA, instead of against other SNPs.",
)
adjust_option = click.option(
    "--adjust",
    type=click.Choice(ADJUSTMENTS),
    default=AUTO,
    help="Whether the scan of a quantitative trait or an exposure allows for its background, or the covariates alone.",
)
background_option = click.option(
    "--background", type=InputFile(), help="Use the background that episcan info wrote, and fit none."
)
force_option = click.option("--force", is_flag=True, help="Start even a job that would take more than a week.")
within_option = click.option(
    "--within",
    metavar="COLUMN",
    help="Shuffle labels only inside the strata of this column of DATA, --pheno or --covar.",
)


@dataclass(frozen=True)
class ScanRequest:
    order: int
    stat: str
    set1: str | None
    set2: str | None

    def resolve(self, dataset: "Dataset") -> tuple["Dataset", dict[str, Any]]:
        """The dataset with a note on each set file, and the arguments of `ii_scan` and `permute`."""
        from episcan.io.snp_sets import read_candidate_sets

        paths = {name: path for name, path in (("set1", self.set1), ("set2", self.set2)) if path is not None}
        sets, origin = read_candidate_sets(paths, dataset)
        return dataset.noting(origin), {"order": self.order, "stat": self.stat, **sets}


def scan_options(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Add --order, --stat, --set1 and --set2 to a command, which gets them as `scan: ScanRequest`."""

    @order_option
    @stat_option
    @click.option("--set1", type=InputFile(), help="Test these SNPs or regions against all SNPs, or against --set2.")
    @click.option("--set2", type=InputFile(), help="The SNPs or regions that --set1 is tested against.")
    @functools.wraps(callback)
    def with_scan(*arguments: Any, order: int, stat: str, set1: str | None, set2: str | None, **options: Any) -> Any:
        return callback(*arguments, scan=ScanRequest(order, stat, set1, set2), **options)

    return with_scan
