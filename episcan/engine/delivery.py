"""Brings a job to Dask workers. Genotypes travel once, in blocks, so no process needs them all in memory."""

import errno
import io
import uuid
import weakref
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import cloudpickle
import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.genotypes import BED_MAGIC, BedFile, Genotypes
from episcan.engine import worker
from episcan.engine.job import Job
from episcan.errors import DataError
from episcan.version import __version__

_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.ENOENT, errno.EIO)


@dataclass(frozen=True)
class PackedJob:
    number: int
    job: bytes
    files: dict[str, Genotypes]
    """The genotypes that the job was pickled without, by the name of their file on a worker."""


@dataclass(frozen=True)
class _File:
    """Stands for a path in a worker's own folder, which only that worker knows."""

    name: str


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, names: weakref.WeakKeyDictionary[Genotypes, str]) -> None:
        super().__init__(file)
        self._names = names
        self.files: dict[str, Genotypes] = {}

    def persistent_id(self, value: Any) -> str | None:
        return value.name if isinstance(value, _File) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Genotypes):
            name = self._names.setdefault(value, f"{uuid.uuid4().hex}.bed")
            self.files[name] = value
            copy_on_worker = BedFile(cast(Path, _File(name)), value.n_snps, len(value.kept))
            return Genotypes, (copy_on_worker, np.arange(value.n_snps), value.kept)
        if isinstance(value, Dataset) and value.unnarrowed is not None:
            # SNPs that were narrowed away stay behind. Unlike None, this fails if a tile does ask for them.
            return object.__new__, (Dataset,), vars(value) | {"unnarrowed": object()}
        return super().reducer_override(value)


class JobSender:
    """Sends jobs and their genotypes to the workers of one Dask client."""

    def __init__(self, client: Any) -> None:
        self.run = uuid.uuid4().hex
        self._client = client
        self._names: weakref.WeakKeyDictionary[Genotypes, str] = weakref.WeakKeyDictionary()
        self._leases: list[Any] = []
        self._jobs_packed = 0

    def pack(self, job: Job) -> PackedJob:
        content = io.BytesIO()
        pickler = _Pickler(content, self._names)
        pickler.dump(job)
        self._jobs_packed += 1
        return PackedJob(self._jobs_packed, content.getvalue(), pickler.files)

    def describe(self, addresses: Collection[str]) -> dict[str, worker.Description]:
        """What each worker has to offer, provided that it has this episcan."""
        descriptions = self.call(worker.describe, addresses)
        for address, (version, _, _) in descriptions.items():
            if version != __version__:
                raise DataError(f"The Dask worker {address} has episcan {version}. Install {__version__} there.")
        return descriptions

    def deliver(self, packed: PackedJob, addresses: Collection[str]) -> set[str]:
        """Send the job and whatever genotypes are lacking, and return the workers that got them."""
        addresses = self.describe(addresses)
        for address in addresses:
            self._leases.append(self._client.submit(worker.Lease, self.run, workers=[address], actor=True, pure=False))
        held = self.call(worker.open_store, addresses, self.run)
        supplied = set(held)
        for name, genotypes in packed.files.items():
            lacking = {address for address in supplied if name not in held[address]}
            supplied = supplied - lacking | self._send(name, genotypes, lacking)
        return set(self.call(worker.take_job, supplied, self.run, packed.number, packed.job))

    def _send(self, name: str, genotypes: Genotypes, takers: set[str]) -> set[str]:
        offset = 0
        for block in genotypes.blocks():
            if not takers:
                break
            content = (b"" if offset else BED_MAGIC) + genotypes.source.read(genotypes.rows[block]).tobytes()
            is_last = block.stop == genotypes.n_snps
            takers = set(self.call(worker.write_block, takers, self.run, name, offset, content, is_last))
            offset += len(content)
        return takers

    def call(self, function: Callable[..., Any], addresses: Collection[str], *arguments: Any) -> dict[str, Any]:
        """What `function` returns on each of the workers that have neither left nor been restarted."""
        answers = self._client.run(function, *arguments, workers=list(addresses), on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, ImportError):
                raise DataError(f"The Dask worker {address} lacks episcan {__version__} ({answer}). Install it there.")
            if isinstance(answer, OSError) and answer.errno in _STORAGE_ERRORS:
                raise DataError(
                    f"The Dask worker {address} cannot store the genotypes: {answer.strerror}. "
                    "Start it with another --local-directory."
                )
            if isinstance(answer, Exception) and not isinstance(answer, OSError | KeyError):
                raise answer
        return {address: answer for address, answer in answers.items() if not isinstance(answer, Exception)}
