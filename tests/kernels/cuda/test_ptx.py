import numpy as np
import pytest

from episcan.kernels.cuda import card, layout
from episcan.kernels.cuda.layout import pack_ptx
from episcan.kernels.cuda.pairs import Variant, screen_ptx
from tests.reference.gpu import VARIANTS, assemble
from tests.reference.ptx import MMA, Memory, Program, SharedMemory, matrix_product


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_every_kernel_compiles_and_only_newer_cards_get_the_matrix_instruction(variant):
    ptx = card.cached_ptx(screen_ptx, variant).decode()
    assert (Program(ptx).target, MMA in ptx) == ((80, True) if variant.tensor_cores else (60, False))


@pytest.mark.parametrize(
    ("write", "argument", "capability"),
    [
        (pack_ptx, 2, 60),
        (pack_ptx, 3, 90),
        (screen_ptx, Variant("interaction", 2, False, True), 80),
        (screen_ptx, Variant("interaction", 3, False, True), 90),
        (screen_ptx, Variant("accuracy", 3, False, False), 70),
    ],
)
def test_nvidia_assembles_the_kernels_with_their_counts_in_registers(write, argument, capability, tmp_path):
    assert assemble(card.cached_ptx(write, argument), capability, tmp_path) < 256


def test_ptx_is_written_once(tmp_path, monkeypatch):
    monkeypatch.setenv("EPISCAN_CACHE_DIR", str(tmp_path))
    written = [card.cached_ptx(pack_ptx, planes) for planes in (2, 3)]
    monkeypatch.setattr(layout, "Kernel", None)
    assert [card.cached_ptx(pack_ptx, planes) for planes in (2, 3)] == written
    assert written[0] != written[1]


def test_the_interpreters_matrix_product_follows_the_bit_by_bit_definition():
    rng = np.random.default_rng(1)
    left, right = rng.integers(0, 2, (16, 256)), rng.integers(0, 2, (256, 8))
    a, b = np.zeros((4, 1, 32), np.uint32), np.zeros((2, 1, 32), np.uint32)
    for lane, i in np.ndindex(32, 128):
        k = lane % 4 * 32 + i % 32
        a[i // 32, 0, lane] |= int(left[lane // 4 + 8 * (i // 32 % 2), k + 128 * (i >= 64)]) << i % 32
        if i < 64:
            b[i // 32, 0, lane] |= int(right[k + 128 * (i >= 32), lane // 4]) << i % 32
    product = matrix_product(a, b, np.full((4, 1, 32), 7, np.uint32))
    for lane, i in np.ndindex(32, 4):
        assert product[i][0, lane] == 7 + (left @ right)[lane // 4 + 8 * (i >= 2), lane % 4 * 2 + i % 2]


@pytest.mark.parametrize(("offset", "problem"), [(32, "out of bounds"), (4, "misaligned"), (16, "nothing wrote")])
def test_the_interpreter_catches_bad_reads(offset, problem):
    memory = Memory()
    start = np.array([memory.allocate(32)])
    memory.store(start, np.ones((4, 1), np.uint32))
    assert memory.load(start, 4, 16).sum() == 4
    with pytest.raises(AssertionError, match=problem):
        memory.load(start + offset, 4, 16)


def test_the_interpreter_catches_races_in_shared_memory():
    shared, blocks, addresses = SharedMemory(1, 512), np.zeros(32, int), np.arange(32) * 16
    words = np.arange(128, dtype=np.uint32).reshape(32, 4).T
    shared.start_copy(blocks, addresses, words)
    for needed in shared.commit, lambda: shared.wait(0), shared.barrier:
        with pytest.raises(AssertionError, match="may not have arrived"):
            shared.load_matrices(blocks, addresses)
        needed()
    assert shared.load_matrices(blocks, addresses).ravel().tolist() == list(range(128))
    with pytest.raises(AssertionError, match="another thread may be reading"):
        shared.start_copy(blocks, addresses, words)
    shared.barrier()
    shared.start_copy(blocks, addresses, words)
