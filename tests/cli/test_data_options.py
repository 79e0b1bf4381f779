import click
import pytest
from click.testing import CliRunner

from episcan.cli.data_options import data_options
from tests.reference.reading import random_study, write_fileset


@click.command()
@click.argument("rules")
@data_options
def command(rules, data):
    click.echo(f"{rules} {' '.join(path.name for path in data.paths)} {data.read(keep_monomorphic=True).n_snps}")


def test_options_reach_the_reader(tmp_path):
    codes, status = random_study()
    codes[0] = 0
    prefix = write_fileset(tmp_path / "s", codes, status + 1, list("11122"))
    (tmp_path / "x").write_text("rs2")
    result = CliRunner().invoke(command, ["r", str(prefix), "--chr", "1", "--exclude", str(tmp_path / "x")])
    assert result.stdout == "r s.bed s.bim s.fam x 2\n"


@pytest.mark.parametrize("option", ["--maf=0.6", "--geno=nan", "--hwe=-1", "--autosomes=0"])
def test_thresholds_out_of_range_are_bad_usage(option):
    assert CliRunner().invoke(command, ["r", "absent", option]).exit_code == 2
