import pytest

from tests.reference.reading import random_study, write_fileset


@pytest.fixture
def save(tmp_path):
    """Write text or bytes, as they are, to a file of the test's own."""

    def write(content, name="file.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def fileset(tmp_path):
    """The prefix of `random_study()` as a PLINK fileset."""
    codes, status = random_study()
    return write_fileset(tmp_path / "study", codes, status + 1)
