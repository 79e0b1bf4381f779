"""Every variant of the GPU's kernels, through NVIDIA's assembler and through the interpreter."""

import numpy as np
import pytest

import episcan
from episcan.kernels.cuda.card import cached_ptx, open_card
from episcan.kernels.cuda.pairs import NARROW_LIMIT, screen_ptx
from episcan.models.binary.gpu_check import check_card
from tests.reference.driver import Driver
from tests.reference.gpu import VARIANTS, assemble, assert_same_null, assert_same_scan
from tests.reference.scan import random_study, study


@pytest.fixture(autouse=True)
def interpreted_card(monkeypatch):
    Driver().install(monkeypatch)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_each_variant_assembles_and_passes_the_self_check(variant, tmp_path):
    for capability in (80, 90) if variant.tensor_cores else (70, 75):
        assert assemble(cached_ptx(screen_ptx, variant), capability, tmp_path) < 256
    check_card(open_card(), variant)


@pytest.mark.parametrize("prefix", ["mice/mice", "null/t1d_null"])
def test_part_of_the_public_data(shared_data, prefix):
    data = episcan.read_dataset(shared_data / prefix).select(slice(400))
    assert_same_scan(data, threads=2)
    assert_same_null(data, 3, threads=2)


@pytest.mark.parametrize("controls", [NARROW_LIMIT - 1, 2 * NARROW_LIMIT + 1])
def test_counts_that_fill_half_a_register_and_more(controls):
    codes, _ = random_study(1, 6, controls + 300, maf=(0.2, 0.5))
    codes[:2, 5:] = 3
    assert_same_scan(study(codes, np.arange(controls + 300) >= controls), top=3)
