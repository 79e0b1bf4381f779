"""`episcan predict`."""

import click

from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.options import InputFile, OutputFile
from episcan.cli.run import Run, run_options


@click.command()
@click.argument("rules", type=InputFile())
@click.option("--confusion", type=OutputFile(), help="Also write each rule's confusion table and test.")
@click.option("--by", metavar="COLUMN", help="Also test each rule in each group of this column of DATA or --pheno.")
@data_options
@run_options()
def command(rules: str, data: DataRequest, run: Run, confusion: str | None, by: str | None) -> None:
    """Apply a rule file to another cohort.

    RULES comes from gearm, dbmpso or gaba --rules, or is typed. DATA needs no phenotype; where it has one, each rule
    is tested on it. The result has a row for each sample and a column for each rule.

    \b
    Example:
      episcan predict study.rules cohort.bed --confusion tests.tsv -o predictions.tsv
    """
    from episcan.io.output import write_table
    from episcan.io.rules.file import read_rules
    from episcan.workflows.predict import predict

    if rules == "-" and data.path == ("-",):
        raise click.UsageError("RULES and DATA cannot both be standard input. Name a file for one.")
    result = predict(read_rules(rules), run.read(data, require_phenotype=False, keep_monomorphic=True), by=by)
    for doubt in result.doubts:
        run.warn(doubt)
    if confusion:
        write_table(result.confusion, confusion)
    run.write(result.table, result.details())
    run.say(*result.summary())
