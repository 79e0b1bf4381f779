"""`episcan follow-up`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from episcan.cli.covariate_options import CovariateRequest, covariate_options
from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.inheritance import COVARIATE_OPTIONS, Inheritance, no_inherit_option
from episcan.cli.options import InputFile, Number, OutputFile
from episcan.cli.run import Run, run_options
from episcan.defaults import DEFAULT_ALPHA, LINKED_R2
from episcan.io.provenance import provenance_path

if TYPE_CHECKING:
    from episcan.data.table import Table


@click.command()
@click.argument("results", type=InputFile())
@click.option(
    "--exposure", metavar="COLUMN", help="Test each SNP against this column; by default, the one that RESULTS names."
)
@covariate_options
@click.option(
    "--order",
    type=click.IntRange(1, 4),
    metavar="N",
    help="Of a search's rules, refit the sets of N SNPs; by default, the size of its best interaction.",
)
@click.option(
    "--tests",
    type=click.IntRange(1, 10**18),
    metavar="N",
    help="The scan's number of tests, if RESULTS.json is absent.",
)
@click.option(
    "--alpha",
    type=Number(0, 1, min_open=True, max_open=True),
    help=f"Family-wise significance level; by default the scan's, else {DEFAULT_ALPHA}.",
)
@click.option(
    "--replication", is_flag=True, help="DATA is a new cohort: correct for the rows tried, and compare direction."
)
@click.option(
    "--clump-r2", type=Number(0, 1), default=LINKED_R2, metavar="R2", help="SNPs in this much LD are one locus."
)
@click.option("--only-index", is_flag=True, help="Write just the index row of each clump, which is its best.")
@click.option("--only-leads", "as_release_0_1", is_flag=True, hidden=True)
@click.option("--cells", type=OutputFile(), help="Write each genotype cell's counts and odds ratio to FILE.")
@click.option("--genes", type=InputFile(), help="Name the genes from this BED file of intervals.")
@click.option("--network", type=OutputFile(), help="Write the interactions as an edge list for Cytoscape: TSV or .sif.")
@no_inherit_option
@data_options
@run_options()
def command(
    results: str,
    data: DataRequest,
    covar: CovariateRequest,
    run: Run,
    only_index: bool,
    as_release_0_1: bool,
    no_inherit: bool,
    cells: str | None,
    genes: str | None,
    network: str | None,
    **options: Any,
) -> None:
    """Refit pairs with covariates; add effect sizes, loci and genes.

    RESULTS is the output of ii-scan, follow-up or a search, PLINK's .epi.cc, or two columns of SNP IDs. Each row is
    refitted by regression and held to the threshold of the whole scan.

    If DATA is the cohort of RESULTS, the phenotype, covariates and filters are inherited from RESULTS.json. Options
    that you give win. Nothing is inherited under --replication.

    \b
    Example:
      episcan follow-up pairs.tsv study.bed --covar covariates.csv --pcs 4 -o adjusted.tsv
    """
    from episcan.io.genes import read_genes
    from episcan.io.output import write_table
    from episcan.io.results import read_results
    from episcan.workflows.follow_up.api import follow_up

    run.check(inputs=[provenance_path(results)])
    gene_list = read_genes(genes) if genes else None
    inheritance = Inheritance(run, results, data, is_wanted=not (no_inherit or options["replication"]))
    dataset = inheritance.read(COVARIATE_OPTIONS)
    dataset, adjustment = covar.inheriting(inheritance.options).resolve(dataset)
    run.describe(dataset)
    rows = read_results(results, dataset)
    result = follow_up(dataset, rows, **adjustment, genes=gene_list, runner=run.runner, **options)
    if cells:
        write_table(result.cells(), cells)
    if network:
        _write_network(result.network(), network)
    table = result.index_rows() if only_index or as_release_0_1 else result.table
    run.write(table, result.details() | inheritance.details())
    run.say(*result.summary())


def _write_network(edges: "Table", path: str) -> None:
    from episcan.io.files import write_text
    from episcan.io.output import escape_name, write_table

    if Path(path).suffix.lower() != ".sif":
        write_table(edges, path)
        return
    lines = ([escape_name(edge[name]) for name in ("source", "interaction", "target")] for edge in edges.rows())
    write_text(path, "".join("\t".join(line) + "\n" for line in lines))
