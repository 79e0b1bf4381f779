import shutil
from pathlib import Path

import numpy as np
import pytest

import episcan
from episcan import DataError, Dataset, Runner, Shard, ii_scan, merge, permute
from episcan.io.output import tsv_chunks
from episcan.methods.scan import retention

SAMPLES = Path(__file__).parent / "samples"
RUNNER = Runner(1)


@pytest.fixture(scope="module")
def study():
    """A strong SNP with noisy tags, an interaction, exact copies that tie, and missing calls."""
    random = np.random.default_rng(3)
    calls = random.binomial(2, 0.4, (1500, 40)).astype(float)
    for tag in range(1, 9):
        calls[:, tag] = np.where(random.random(1500) < 0.7, calls[:, 0], calls[:, tag])
    status = random.random(1500) < 0.08 + 0.3 * calls[:, 0] + 0.25 * (calls[:, 20] + calls[:, 21] == 2)
    calls[random.random(calls.shape) < 0.01] = np.nan
    calls[:, 36:] = calls[:, [20, 21, 30, 31]]
    return Dataset.from_arrays(calls, status)


def in_shards(function, count, study, **options):
    return [function(study, **options, shard=Shard(k, count), runner=RUNNER) for k in range(count, 0, -1)]


def outcome(result):
    return b"".join(tsv_chunks(result.table)), result.details(), result.summary(), result.sets.tolist()


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (1, {}),
        (45, {"least_rows": 30}),
        (3, {"top": 25, "min_ii": 0.005}),
        (3, {"min_ii": 9}),
        (3, {"least_rows": 5, "stat": "joint"}),
        (3, {"least_rows": 5, "permutations": 39, "margin": 0.5}),
        (5, {"set1": [0, 20]}),
        (4, {"order": 1}),
    ],
)
def test_merged_shards_equal_the_single_scan(study, count, options, tmp_path):
    paths = [tmp_path / f"{number}.gz" for number in range(count)]
    for result, path in zip(in_shards(ii_scan, count, study, **options), paths, strict=True):
        episcan.write_shard(result, path)
    assert outcome(merge(paths)) == outcome(ii_scan(study, **options, runner=RUNNER))


def test_rows_that_find_no_room_are_counted_as_in_the_single_scan(study, monkeypatch):
    monkeypatch.setattr(retention, "MOST_ROWS", 30)
    options = {"stat": "joint", "least_rows": 4}
    whole = ii_scan(study, **options, runner=RUNNER)
    assert sum(whole.record.cut.values()) > 100
    assert outcome(merge(in_shards(ii_scan, 3, study, **options))) == outcome(whole)


def test_a_shard_of_a_null_serves_only_once_merged(study):
    options = {"permutations": 30, "first": 5, "seed": 2**63 - 1, "within": np.arange(1500) % 3}
    parts, whole = in_shards(permute, 41, study, **options), permute(study, **options, runner=RUNNER)
    merged = merge(parts)
    for name in ("permutations", "seeds", "maxima"):
        assert getattr(merged, name).tolist() == getattr(whole, name).tolist()
    assert merged.details() == whole.details()
    with pytest.raises(DataError, match="only shard 1/41"):
        ii_scan(study, null=parts[-1])


@pytest.fixture(scope="module")
def folder(cli, demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for suffix in (".bed", ".bim", ".fam"):
        shutil.copy(demo.with_suffix(suffix), folder / f"renamed{suffix}")
    (folder / "renamed.bim").write_text((folder / "renamed.bim").read_text().replace("snp", "rs"))
    runs = {f"part.{k}": ["ii-scan", demo, "--shard", f"{k}/3"] for k in (1, 2, 3)}
    runs |= {
        "alpha": [*runs["part.3"], "--alpha", "0.01"],
        "top": [*runs["part.3"], "--top", "1000"],
        "maf": [*runs["part.3"], "--maf", "0.2"],
        "names": ["ii-scan", folder / "renamed", "--shard", "3/3"],
        "of4": ["ii-scan", demo, "--shard", "3/4"],
        "null": ["permute", demo, "-n", "20", "--shard", "3/3"],
        "whole": ["ii-scan", demo],
    }
    for name, arguments in runs.items():
        assert cli(*arguments, "-o", folder / name).exit_code == 0
    content = (folder / "part.3").read_bytes()
    damaged = {"short": content[:-1], "stub": content[:99], "empty": b"", "altered": content.replace(b"snp", b"snq")}
    damaged |= {"later": content.replace(b"shard 2", b"shard 3", 1), "running": b"episcan checkpoint 1\n"}
    for name, bytes_ in damaged.items():
        (folder / name).write_bytes(bytes_)
    return folder


def test_the_command_gives_the_single_run_and_its_record(cli, folder, tmp_path):
    assert cli("merge", *folder.glob("part.*"), "-o", tmp_path / "merged").exit_code == 0
    merged, whole = episcan.read_provenance(tmp_path / "merged"), episcan.read_provenance(folder / "whole")
    assert whole.describes(tmp_path / "merged")
    assert (merged.seed, merged.input_checksums, merged.notes) == (whole.seed, whole.input_checksums, whole.notes)
    assert merged.details.items() > whole.details.items()


@pytest.mark.parametrize(
    ("third", "message"),
    [
        (None, "Missing: shard 3/3."),
        ("absent", "Cannot read absent"),
        ("part.1", "part.1 repeats shard 1/3"),
        ("short", "short is cut short"),
        ("stub", "stub is cut short"),
        ("altered", "altered is cut short or damaged"),
        ("empty", "empty is empty"),
        ("whole", "whole is no episcan shard"),
        ("later", "later has shard format 3"),
        ("running", "running is the checkpoint"),
        ("alpha", "alpha does not belong with part.1: it was made with another --alpha"),
        ("top", "another --top"),
        ("maf", "other genotypes"),
        ("names", "other SNP names"),
        ("of4", "--shard 3/4"),
        ("null", "permute, not ii-scan"),
    ],
)
def test_a_wrong_part_is_refused_by_name(cli, folder, monkeypatch, third, message):
    monkeypatch.chdir(folder)
    result = cli("merge", "part.1", "part.2", *filter(None, [third]), "-o", "merged")
    assert (result.exit_code, Path("merged").exists()) == (1, False)
    assert message in result.stderr


def test_shards_with_covariates_merge_only_with_their_like(cli, demo, tmp_path):
    people = [line.split()[:2] for line in demo.with_suffix(".fam").read_text().splitlines()]
    rows = [f"{family} {person} {at * 37 % 50} {at % 3}\n" for at, (family, person) in enumerate(people)]
    (tmp_path / "covar").write_text("FID IID age site\n" + "".join(rows))
    scan = ["ii-scan", demo, "--top", 20, "--covar", tmp_path / "covar"]
    for name, more in {"1": ["1/2"], "2": ["2/2"], "other": ["2/2", "--covar-name", "age"]}.items():
        cli(*scan, "--shard", *more, "-o", tmp_path / name)
    merged = cli("merge", tmp_path / "1", tmp_path / "2").stdout
    assert merged == cli(*scan).stdout
    assert "lrt_unadjusted" in merged
    assert "other covariates" in cli("merge", tmp_path / "1", tmp_path / "other").stderr


def test_a_part_is_neither_overwritten_nor_taken_for_a_null(cli, demo, folder):
    assert cli("merge", *folder.glob("part.?"), "-o", folder / "part.2").exit_code == 2
    assert cli("ii-scan", demo, "--null", folder / "null").exit_code == 1


@pytest.mark.parametrize("shard", ["0/3", "4/3", "3", "1/0", "a/b", "/3"])
def test_an_impossible_shard_is_bad_usage(cli, demo, shard):
    result = cli("ii-scan", demo, "--shard", shard)
    assert (result.exit_code, "K/N" in result.stderr) == (2, True)


def test_shards_do_not_each_repeat_a_long_null(cli, demo):
    result = cli("ii-scan", demo, "--shard", "1/2", "--permutations", 20_000_000, "--threads", 1)
    assert (result.exit_code, "Every shard would repeat" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["scan", "null"])
def test_version_1_is_read(cli, name):
    assert cli("merge", *SAMPLES.glob(f"{name}.?.shard")).stdout == (SAMPLES / f"{name}.tsv").read_text()
