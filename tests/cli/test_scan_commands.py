import json
import os

import pytest

PAIR_COLUMNS = "snp1 chr1 pos1 snp2 chr2 pos2 n ii g joint_g lrt df p log10p p_fwer r2 verdict explained_by"
PAIR_COLUMNS += " lrt_adjusted inflation pattern"


def rows(finished):
    assert finished.exit_code == 0, finished.stderr
    header, *lines = (line.split("\t") for line in finished.stdout.splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def test_the_demo_finds_its_planted_pair(cli, demo):
    finished = cli("ii-scan", demo)
    found = rows(finished)
    assert (" ".join(found[0]), len(found)) == (PAIR_COLUMNS, 1000)
    assert [(row["snp1"], row["snp2"]) for row in found if row["verdict"] != "not-significant"] == [("snp42", "snp157")]
    assert "1 interaction: snp42 x snp157" in finished.stderr


@pytest.mark.parametrize("command", ["ii-scan", "permute"])
def test_the_thread_count_changes_no_byte(cli, demo, command):
    assert len({cli(command, demo, "--threads", threads).stdout for threads in (1, 2, 7)}) == 1


def test_a_processor_without_vector_extensions_gives_the_same_bytes(cli, cli_process, demo, tmp_path):
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "EPISCAN_CACHE_DIR": str(tmp_path)}
    first, later = (cli_process("ii-scan", demo, env=plain) for _ in range(2))
    assert first.stdout == later.stdout == cli("ii-scan", demo).stdout
    assert ("Compiling" in first.stderr, "Compiling" in later.stderr) == (True, False)


def test_single_snps_have_mi(cli, demo):
    (row,) = rows(cli("ii-scan", demo, "--order", 1, "--top", 1))
    assert "snp2" not in row
    assert float(row["mi"]) > 0


def test_no_rows_is_a_header_and_success(cli, demo):
    finished = cli("ii-scan", demo, "--min-ii", 0.5)
    assert (finished.exit_code, finished.stdout.split()) == (0, PAIR_COLUMNS.split())


def test_a_null_file_gives_what_permutations_give(cli, demo, tmp_path):
    null = tmp_path / "null.tsv"
    assert "5% threshold" in cli("permute", demo, "-n", 99, "--within", "sex", "-o", null).stderr
    assert rows(cli("ii-scan", demo, "--null", null)) == rows(
        cli("ii-scan", demo, "--permutations", 99, "--within", "sex")
    )
    refused = cli("ii-scan", demo, "--null", null, "--maf", 0.2)
    assert (refused.exit_code, "other genotypes, phenotypes or filters" in refused.stderr) == (1, True)
    assert cli("ii-scan", demo, "--null", null, "--alpha", 0.001).exit_code == 2


def test_sets_are_ids_or_regions_and_set_the_number_of_tests(cli, demo, tmp_path):
    (tmp_path / "ids.txt").write_text("snp42\nsnp157\nsnp3\n")
    (tmp_path / "region.txt").write_text("4:100000-200000\n")
    cli("ii-scan", demo, "--set1", tmp_path / "ids.txt", "--set2", tmp_path / "region.txt", "-o", tmp_path / "out.tsv")
    assert json.loads((tmp_path / "out.tsv.json").read_text())["tests"] == 3 * 6 - 1


def test_info_describes_the_study_and_its_scan(cli, demo):
    (row,) = rows(cli("info", demo))
    assert [row[name] for name in ("snps", "samples", "cases", "tests")] == ["200", "1000", "510", "19900"]
    assert float(row["call_rate"]) == pytest.approx(0.99, abs=0.001)


def test_a_repeated_list_or_file_is_refused_but_a_number_overrides(cli, demo):
    for option, value in (("--chr", "1"), ("--covar", "a.csv"), ("--exclude", "a.txt")):
        finished = cli("ii-scan", demo, option, value, option, value)
        assert (finished.exit_code, f"{option} is given more than once" in finished.stderr) == (2, True)
    assert len(rows(cli("ii-scan", demo, "--top", 5, "--top", 2))) == 2
    assert rows(cli("power", "--model", "null", "--snps", 9, "--snps", 5, "--replicates", 1))
