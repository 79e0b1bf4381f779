from types import SimpleNamespace

import pytest

from tests.reference.follow_up import structured_study, write_fileset


@pytest.fixture(scope="session")
def structured(tmp_path_factory, cli):
    """`structured_study` on disk, with its populations in a covariate file and its scan's best rows."""
    folder = tmp_path_factory.mktemp("structured")
    codes, status, population = structured_study(1)
    prefix, covar, hits = write_fileset(folder / "study", codes, status), folder / "covar.csv", folder / "hits.tsv"
    covar.write_text("IID,site\n" + "".join(f"s{k},{'NESW'[site]}\n" for k, site in enumerate(population)))
    assert cli("ii-scan", prefix, "--top", 6, "-o", hits).exit_code == 0
    return SimpleNamespace(codes=codes, status=status, population=population, prefix=prefix, covar=covar, hits=hits)
