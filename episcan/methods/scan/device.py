"""Chooses what counts and screens the tiles."""

from episcan.methods.scan.cpu import CpuNullScreen, CpuScanScreen
from episcan.methods.scan.design import ScanDesign

ScanScreen = CpuScanScreen
NullScreen = CpuNullScreen


def scan_screen(design: ScanDesign, device: str) -> ScanScreen:
    return CpuScanScreen(design)


def null_screen(design: ScanDesign, permutations: int, device: str) -> NullScreen:
    return CpuNullScreen(design)
