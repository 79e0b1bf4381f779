"""Chooses what counts and screens the tiles. The choice holds for the calling process, and changes no result."""

import logging

from episcan.engine.resources import default_threads
from episcan.errors import UsageError
from episcan.kernels.cuda.card import CardError, NoCardError, open_card
from episcan.models.binary.cost import are_few, expected_seconds
from episcan.models.binary.cpu import CpuNullScreen, CpuScanScreen, scan_each_permutation
from episcan.models.binary.gpu import GpuNullScreen, GpuScanScreen, variant_of
from episcan.models.binary.gpu_check import check_card
from episcan.models.design import ScanDesign
from episcan.models.screen.permutations import ScanEachPermutation
from episcan.wording import option

AUTO_USES_GPU = False
"""Switch this on once the tests and the benchmark have passed on a card (docs/gpu.md)."""

IF_PRESENT = "cuda-if-present"
"""What --device cuda means on a worker of a cluster, where some nodes may have no card."""
ASSUMED = "assume-gpu"
"""For a client that only wants the shapes of the tiles that its workers' cards will take. It opens no card."""

_START_UP_SECONDS = 2.0
_UPLOAD_SECONDS_A_CALL = 1e-9

ScanScreen = CpuScanScreen | GpuScanScreen
NullScreen = CpuNullScreen | ScanEachPermutation | GpuNullScreen

_log = logging.getLogger("episcan")


def has_gpu() -> bool:
    try:
        open_card()
    except NoCardError:
        return False
    return True


def repays_start_up(design: ScanDesign, cpu_seconds: float) -> bool:
    """Whether the CPU would take longer than opening a card and sending it the genotypes."""
    calls = len(design.space.snps) * design.data.n_samples
    return cpu_seconds > _START_UP_SECONDS + calls * _UPLOAD_SECONDS_A_CALL


def _uses_gpu(design: ScanDesign, device: str, cpu_seconds: float) -> bool:
    if device not in ("auto", "cpu", "cuda", IF_PRESENT, ASSUMED):
        raise UsageError(f"There is no device {device!r}. Choose from auto, cpu, cuda.")
    if device == "cpu" or (device == "auto" and not (AUTO_USES_GPU and repays_start_up(design, cpu_seconds))):
        return False
    if design.order > 2 and device != "auto":
        raise UsageError(
            f"{option('device', 'cuda')} screens pairs only. Use {option('device', 'cpu')} for "
            f"{option('order', design.order)}."
        )
    if design.order != 2:
        if device == "cuda":
            _log.info("Single SNPs are tested on the CPU; only pairs use the GPU.")
        return False
    if device == ASSUMED:
        return True
    try:
        card = open_card()
        # Without tensor cores a card may well be slower than the processor beside it.
        if device == "auto" and not card.has_tensor_cores:
            return False
        check_card(card, variant_of(design))
    except CardError as error:
        absent = isinstance(error, NoCardError)
        if device == "cuda" or (device == IF_PRESENT and not absent):
            raise
        if not absent:
            _log.warning("Going on with the CPU. %s", error)
        return False
    _log.info("Screening on the %s.", card.name)
    return True


def scan_screen(design: ScanDesign, device: str, threads: int | None = None) -> ScanScreen:
    seconds = expected_seconds(design, 0) / (threads or default_threads())
    return GpuScanScreen(design) if _uses_gpu(design, device, seconds) else CpuScanScreen.of(design)


def null_screen(design: ScanDesign, permutations: int, device: str, threads: int | None = None) -> NullScreen:
    seconds = (expected_seconds(design, permutations) - expected_seconds(design, 0)) / (threads or default_threads())
    if _uses_gpu(design, device, seconds):
        return GpuNullScreen(design)
    return scan_each_permutation(design) if are_few(design, permutations) else CpuNullScreen(design)
