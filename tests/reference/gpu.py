"""What the GPU's tests share."""

import importlib.metadata
import itertools
import re
import subprocess

import pytest

import episcan
from episcan.io.output import tsv_chunks
from episcan.kernels.bounds import ACCURACY, INTERACTION, JOINT
from episcan.kernels.cuda.pairs import Variant

VARIANTS = [
    Variant(*choice)
    for choice in itertools.product((INTERACTION, JOINT, ACCURACY), (2, 3), (False, True), (True, False))
]


def assemble(ptx, capability, folder):
    """The bytes of registers that NVIDIA's assembler has to spill."""
    try:
        files = importlib.metadata.files("nvidia-cuda-nvcc-cu12")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("NVIDIA's ptxas is not installed")
    program = next(file.locate() for file in files if file.stem == "ptxas")
    (folder / "kernel.ptx").write_bytes(ptx)
    command = [program, "--verbose", f"--gpu-name=sm_{capability}", "kernel.ptx"]
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return int(re.search(r"(\d+) bytes spill stores", finished.stderr)[1])


def assert_same_scan(data, threads=1, **options):
    on_gpu, on_cpu = (
        episcan.ii_scan(data, runner=episcan.Runner(threads, device=d), **options) for d in ("cuda", "cpu")
    )
    assert len(on_cpu.table) > 0
    assert b"".join(tsv_chunks(on_gpu.table)) == b"".join(tsv_chunks(on_cpu.table))
    assert on_gpu.record.cut == on_cpu.record.cut
    return on_gpu


def assert_same_null(data, permutations, threads=1, **options):
    on_gpu, on_cpu = (
        episcan.permute(data, permutations, runner=episcan.Runner(threads, device=d), **options)
        for d in ("cuda", "cpu")
    )
    assert on_gpu.maxima.tobytes() == on_cpu.maxima.tobytes()
