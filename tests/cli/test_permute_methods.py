import pytest


def test_a_searchs_sharded_null_serves_that_search(cli, demo, tmp_path):
    permute = ["permute", demo, "--method", "dbmpso", "-n", 19, "--order", "2", "--parameter", "iterations=5"]
    for number in (1, 2):
        assert cli(*permute, "--shard", f"{number}/2", "-o", tmp_path / str(number)).exit_code == 0
    cli("merge", tmp_path / "1", tmp_path / "2", "-o", tmp_path / "null")
    assert (tmp_path / "null").read_text() == cli(*permute).stdout
    search = ["dbmpso", demo, "--order", "2", "--null", tmp_path / "null"]
    assert cli(*search, "--iterations", 5).exit_code == 0
    assert "other search options" in cli(*search).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--as-published", "ii-scan takes no --as-published"),
        ("--order 2-3", "one --order"),
        ("--method gaba --stat lrt", "gaba takes no --stat"),
        ("--method gearm --order 2", "gearm takes no --order"),
        ("--method gaba --device cuda", "CPU only"),
        ("--method gaba --parameter seed=2", "population"),
        ("--method gaba --parameter population=1.5", "not a valid integer"),
    ],
)
def test_no_option_is_ignored(cli, demo, arguments, message):
    result = cli("permute", demo, *arguments.split())
    assert (result.exit_code, message in result.stderr) == (2, True)
