"""The GPU's results are the CPU's. The kernels' own PTX runs on an interpreter, and on a card where there is one."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import episcan
from episcan.data.genotypes import pack_bits
from episcan.engine.job import Shard
from episcan.engine.space import Tile
from episcan.models.binary import device, gpu, gpu_sweep, gpu_upload
from episcan.models.design import ScanDesign
from tests.reference.driver import Driver
from tests.reference.gpu import VARIANTS, assert_same_null, assert_same_scan
from tests.reference.scan import random_study, study


def interpret(monkeypatch, **card):
    monkeypatch.setattr(device, "check_card", lambda card, variant: None)
    return Driver(**card).install(monkeypatch)


@pytest.fixture
def real_card():
    if not device.has_gpu():
        pytest.skip("there is no GPU")


@pytest.fixture(params=["interpreted", "real"])
def card(request, monkeypatch):
    return interpret(monkeypatch) if request.param == "interpreted" else request.getfixturevalue("real_card")


def shapes(n_snps, n_samples):
    return st.fixed_dictionaries(
        {
            "seed": st.integers(0, 10**6),
            "n_snps": n_snps,
            "n_samples": n_samples,
            "missing": st.sampled_from([0.01, 0, 0.5]),
            "case_share": st.sampled_from([0.3, 0.02, 0.5, 0.9]),
            "maf": st.sampled_from([(0.05, 0.95), (0.0, 0.05)]),
            "linkage": st.sampled_from([0, 0.8]),
        }
    )


@pytest.mark.parametrize("stat", ["ii", "lrt", "joint", "mdr"])
@settings(max_examples=3)
@given(shapes(st.sampled_from([37, 2, 17, 65]), st.sampled_from([130, 2, 64, 400])))
def test_random_shapes(card, stat, shape):
    assert_same_scan(study(*random_study(**shape)), stat=stat, top=20)


@pytest.mark.parametrize(("stat", "missing"), [("ii", 0.02), ("lrt", 0), ("joint", 0), ("mdr", 0.02)])
def test_permutations_within_strata(card, monkeypatch, stat, missing):
    monkeypatch.setattr(gpu, "MOST_LABELLINGS", 3)
    data = study(*random_study(1, 30, 70, missing, case_share=0.3))
    assert_same_null(data, 4, stat=stat, within=np.arange(70) % 3, first=5)


@pytest.mark.parametrize(("capability", "wide", "missing"), [(75, False, 0), (61, True, 0.1), (86, True, 0)])
def test_older_cards_and_the_kernels_for_large_classes(monkeypatch, capability, wide, missing):
    interpret(monkeypatch, capability=capability)
    monkeypatch.setattr(gpu, "NARROW_LIMIT", 1 if wide else gpu.NARROW_LIMIT)
    assert_same_scan(study(*random_study(2, 50, 300, missing, case_share=0.1)), top=30)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_every_variant_passes_the_self_check_on_a_card(real_card, variant):
    if variant.tensor_cores and not gpu.open_card().has_tensor_cores:
        pytest.skip("the card has no tensor cores")
    device.check_card(gpu.open_card(), variant)


def test_classes_that_fill_their_steps_exactly(card):
    codes, _ = random_study(3, 20, 768)
    assert_same_scan(study(codes, np.arange(768) % 3 == 0), top=10)


@pytest.mark.parametrize("second", [None, range(3, 40)])
def test_sets_and_shards(card, second):
    data = study(*random_study(4, 70, 60, 0.02))
    options = {"set1": range(0, 70, 3), "set2": second, "shard": Shard(2, 3)}
    assert_same_scan(data, top=25, **options)
    assert_same_null(data, 2, **options)


def test_data_larger_than_the_card_goes_through_in_blocks(monkeypatch):
    data = study(*random_study(5, 260, 40, 0.02))
    needed = 260 * gpu_sweep.bytes_a_snp(ScanDesign.of(data, 2, "ii", None, None))
    driver = interpret(monkeypatch)
    monkeypatch.setattr(driver, "cuMemGetInfo", lambda: (driver.CUresult.CUDA_SUCCESS, needed, needed))
    monkeypatch.setattr(gpu, "_SIDE_SNPS", 64)
    monkeypatch.setattr(gpu, "MOST_UPLOAD_BYTES", 0)
    monkeypatch.setattr(gpu_upload, "_BATCH_BYTES", 100)
    assert_same_scan(data, threads=3, top=10)
    assert sum(threads == 64 for _, threads in driver.launches) > 5, "some of the five runs of SNPs were packed again"
    assert driver.used_bytes() == 0


@pytest.mark.parametrize("most_upload_bytes", [0, gpu_upload.MOST_UPLOAD_BYTES])
def test_many_tiles_and_threads_on_a_card(real_card, monkeypatch, most_upload_bytes):
    monkeypatch.setattr(gpu, "_SIDE_SNPS", 256)
    monkeypatch.setattr(gpu, "MOST_UPLOAD_BYTES", most_upload_bytes)
    monkeypatch.setattr(gpu_upload, "_BATCH_BYTES", 1 << 16)
    data = study(*random_study(5, 3000, 3000, 0.01))
    assert_same_scan(data, threads=8)
    assert_same_null(data, 70, threads=8)


def test_genotypes_that_fit_the_card_are_read_once_and_in_the_datas_order(monkeypatch):
    interpret(monkeypatch)
    monkeypatch.setattr(gpu, "_SIDE_SNPS", 64)
    monkeypatch.setattr(gpu_upload, "_BATCH_BYTES", 1000)
    data, batches, masks = study(*random_study(5, 150, 40, 0.02)), [], ScanDesign.masks

    def recorded(design, snps, first_rank):
        batches.append(snps.tolist())
        return masks(design, snps, first_rank)

    with monkeypatch.context() as patch:
        patch.setattr(ScanDesign, "masks", recorded)
        on_gpu = episcan.ii_scan(data, top=10, runner=episcan.Runner(3, device="cuda"))
    assert len(batches) > 1 and np.concatenate(sorted(batches)).tolist() == list(range(data.n_snps))
    assert on_gpu.sets.tolist() == episcan.ii_scan(data, top=10).sets.tolist()


def test_a_failure_to_read_reaches_every_thread_that_shares_an_upload(monkeypatch):
    interpret(monkeypatch)
    design = ScanDesign.of(study(*random_study(5, 10, 40)), 2, "ii", None, None)
    upload = gpu_upload.Upload(gpu.open_card(), design, design.space.snps)
    monkeypatch.setattr(ScanDesign, "masks", lambda *_, **__: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            upload.finish()


def test_a_full_candidate_buffer_drops_no_pair(card, monkeypatch):
    monkeypatch.setattr(gpu_sweep, "CAPACITY", 32 * 64)
    monkeypatch.setattr(gpu_sweep, "_BAND", 2)
    design = ScanDesign.of(study(*random_study(6, 140, 30, 0.02)), 2, "mdr", None, None)
    screen, tile = gpu.GpuScanScreen(design), Tile(range(139), range(140))
    assert not list(screen.candidates(tile, lambda: np.full(3, np.inf, np.float32))), "launches grow to the whole tile"
    found = np.concatenate(list(screen.candidates(tile, lambda: np.full(3, -np.inf, np.float32))))
    assert sorted(map(sorted, found.tolist())) == np.transpose(np.triu_indices(140, 1)).tolist()


def test_launches_are_bounded(monkeypatch):
    driver = interpret(monkeypatch)
    monkeypatch.setitem(gpu_sweep._LAUNCH_PAIR_SAMPLES, True, 2 * 64 * 64 * 512)
    assert_same_scan(study(*random_study(7, 140, 30)), stat="mdr", top=5)
    assert max(grid for grid, threads in driver.launches if threads == 256) == (2, 1)


def test_a_used_screen_can_be_pickled_and_takes_a_larger_batch_than_its_own(card, monkeypatch):
    monkeypatch.setattr(gpu, "MOST_LABELLINGS", 2)
    data = study(*random_study(8, 4, 30))
    screen = gpu.GpuNullScreen(ScanDesign.of(data, 2, "mdr", None, None))
    cases = pack_bits(np.array([np.roll(data.classes[1], shift) for shift in range(5)]))
    floors = np.array([0, 2, 2, 0, 0], np.float32)
    for _ in range(2):
        batches = screen.candidates(Tile(range(3), range(4)), range(5), cases, lambda: floors)
        assert np.bincount(np.concatenate([labels for _, labels in batches])).tolist() == [6, 0, 0, 6, 6]
        screen = pickle.loads(pickle.dumps(screen))


@pytest.mark.parametrize("stat", ["ii", "lrt", "joint", "mdr"])
@given(shapes(st.integers(2, 2500), st.sampled_from([1000, 257, 5000, 70_000])))
def test_large_random_shapes_on_a_card(real_card, stat, shape):
    data = study(*random_study(**shape | {"n_snps": min(shape["n_snps"], 10**7 // shape["n_samples"])}))
    assert_same_scan(data, threads=4, stat=stat)
    assert_same_null(data, 70, threads=4, stat=stat)


@pytest.mark.parametrize("stat", ["ii", "lrt", "joint", "mdr"])
@pytest.mark.parametrize("prefix", ["mice/mice", "null/t1d_null"])
def test_public_data_on_a_card(real_card, shared_data, prefix, stat):
    data = episcan.read_dataset(shared_data / prefix)
    assert_same_scan(data, threads=4, stat=stat)
    assert_same_null(data, 20, threads=4, stat=stat)
