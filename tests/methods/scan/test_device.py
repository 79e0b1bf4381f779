import sys

import pytest

from episcan.errors import UsageError
from episcan.kernels.cuda import card
from episcan.models.binary import device
from episcan.models.binary.cpu import CpuNullScreen, CpuScanScreen
from episcan.models.binary.gpu import GpuNullScreen, GpuScanScreen
from episcan.models.design import ScanDesign
from tests.reference import ptx
from tests.reference.driver import Driver, Status
from tests.reference.scan import random_study, study

MANY = 10**9
"""Permutations enough to repay a card on any design."""


def design_of(order=2):
    return ScanDesign.of(study(*random_study(1, 10, 40)), order, "mdr", None, None)


@pytest.fixture
def driver(monkeypatch):
    return Driver().install(monkeypatch)


def no_extra(driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)


def no_driver(driver, monkeypatch):
    def fail(flags):
        raise RuntimeError("Failed to dlopen libcuda.so.1")

    driver.cuInit = fail


def no_card(driver, monkeypatch):
    driver.cuInit = lambda flags: (Status.CUDA_ERROR_NO_DEVICE,)


def old_card(driver, monkeypatch):
    driver.capability = 52


@pytest.mark.parametrize(
    ("remove", "advice"),
    [(no_extra, 'pip install ".[cuda]"'), (no_driver, "NVIDIA's driver"), (no_card, "NO_DEVICE"), (old_card, "5.2")],
)
def test_without_a_card_only_cuda_is_an_error(cli, demo, driver, monkeypatch, tmp_path, remove, advice):
    remove(driver, monkeypatch)
    for command in "ii-scan", "permute":
        result = cli(command, demo, "--device", "cuda", "-o", tmp_path / "out")
        assert result.exit_code == 2 and advice in result.stderr
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(device, "AUTO_USES_GPU", True)
    assert not device.has_gpu()
    for choice in "auto", device.IF_PRESENT:
        assert isinstance(device.null_screen(design_of(), MANY, choice), CpuNullScreen)
    assert isinstance(device.scan_screen(design_of(), device.ASSUMED), GpuScanScreen)


def test_the_real_bindings_find_a_card_or_say_what_is_missing():
    pytest.importorskip("cuda.bindings.driver")
    try:
        assert card.Card().free_bytes() > 0
    except card.NoCardError as error:
        assert "`device='cpu'`" in str(error)


def test_the_command_gives_the_same_bytes(cli, demo, driver, tmp_path):
    (tmp_path / "snps").write_text("\n".join(demo.with_suffix(".bim").read_text().split()[1:180:6]))
    on_gpu, on_cpu = (cli("ii-scan", demo, "--extract", tmp_path / "snps", "--device", d) for d in ("cuda", "cpu"))
    assert on_gpu.stdout == on_cpu.stdout and on_gpu.stdout.count("\n") == 1 + 30 * 29 // 2
    assert "Screening on the Interpreted card." in on_gpu.stderr


def test_auto_stays_on_the_cpu_without_opening_a_card(driver):
    assert isinstance(device.null_screen(design_of(), MANY, "auto"), CpuNullScreen)
    assert not card._cards


def test_once_switched_on_auto_takes_a_card_for_long_jobs_on_pairs(driver, monkeypatch):
    monkeypatch.setattr(device, "AUTO_USES_GPU", True)
    assert isinstance(device.scan_screen(design_of(), "auto"), CpuScanScreen)
    assert isinstance(device.null_screen(design_of(), MANY, "auto", threads=1000), CpuNullScreen)
    assert isinstance(device.null_screen(design_of(order=3), MANY, "auto", threads=1), CpuNullScreen)
    assert not card._cards
    assert isinstance(device.null_screen(design_of(), MANY, "auto", threads=1), GpuNullScreen)
    Driver(capability=75).install(monkeypatch)
    assert isinstance(device.null_screen(design_of(), MANY, "auto", threads=1), CpuNullScreen)


def test_single_snps_use_the_cpu_and_triples_and_unknown_devices_are_refused(driver):
    assert isinstance(device.scan_screen(design_of(order=1), "cuda"), CpuScanScreen)
    with pytest.raises(UsageError, match="pairs only"):
        device.scan_screen(design_of(order=3), "cuda")
    with pytest.raises(UsageError, match="auto, cpu, cuda"):
        device.scan_screen(design_of(), "gpu")


PRODUCT = ptx.matrix_product
FAULTS = {
    "rows swapped": lambda a, b, c: PRODUCT(a[[1, 0, 3, 2]], b, c),
    "words swapped": lambda a, b, c: PRODUCT(a, b[::-1], c),
    "one count off by one": lambda a, b, c: [total + (k == 3) for k, total in enumerate(PRODUCT(a, b, c))],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_card_that_counts_wrongly_is_refused(driver, monkeypatch, fault):
    monkeypatch.setattr(ptx, "matrix_product", FAULTS[fault])
    with pytest.raises(UsageError, match="wrong answers in a self-check"):
        device.scan_screen(design_of(), "cuda")


@pytest.mark.parametrize(
    ("call", "status", "advice"),
    [
        ("cuMemAlloc", Status.CUDA_ERROR_OUT_OF_MEMORY, "Stop other programs"),
        ("cuLaunchKernel", Status.CUDA_ERROR_ILLEGAL_ADDRESS, "ILLEGAL_ADDRESS"),
    ],
)
def test_a_failing_card_is_an_error_and_auto_goes_on_without_it(driver, monkeypatch, caplog, call, status, advice):
    setattr(driver, call, lambda *arguments: (status,))
    for choice in "cuda", device.IF_PRESENT:
        with pytest.raises(UsageError, match=advice):
            device.scan_screen(design_of(), choice)
    monkeypatch.setattr(device, "AUTO_USES_GPU", True)
    assert isinstance(device.null_screen(design_of(), MANY, "auto", threads=1), CpuNullScreen)
    assert advice in caplog.text
