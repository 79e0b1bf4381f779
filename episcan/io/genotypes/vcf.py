"""VCF and BCF files, which htslib parses."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import chromosome_key
from episcan.data.dataset import Origin, Samples
from episcan.data.genotypes import Dosages
from episcan.data.sex import FEMALE, MALE
from episcan.io.files import is_stream
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.packer import RowPacker, Site, decoding, stated_position
from episcan.io.genotypes.probabilities import expected_copies
from episcan.io.genotypes.vcf_file import KIND, is_binary, open_sites, open_vcf
from episcan.io.text import InputStream, decode, open_input
from episcan.kernels.calls import NO_ALLELE

VCF_START = re.compile(rb"##fileformat=VCF|#CHROM\tPOS\tID\tREF|BCF[\x02\x04]")


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    with open_input(files[0]) as source:
        return read_vcf(source, files[0])


def read_vcf(source: InputStream, path: str) -> GenotypeFile:
    """Decode every site. A sample's dosage (DS, or else GP) goes before its call (GT)."""
    latest: list[Site] = []

    def where() -> str:
        return "".join(f", after the site at {site.chromosome}:{site.position}" for site in latest)

    with open_vcf(source, path) as reader, decoding(source.name, KIND, where):
        ids = np.array([decode(name.encode(), source.name) for name in reader.samples], object)
        packer, ploidy_on_x = RowPacker(source.name, len(ids)), np.zeros(len(ids), np.int64)
        for record in reader:
            alleles = [record.REF, *(record.ALT or ".")]
            site = Site(record.CHROM, record.ID or ".", stated_position(record.POS), alleles)
            calls, ploidy = _calls(record)
            packer.add(site, calls, ploidy, _dosages(record, calls, ploidy))
            if not latest or latest[0].chromosome != site.chromosome:
                is_x = chromosome_key(site.chromosome) == "X"
            if is_x and calls is not None and ploidy > 1:
                ploidy_on_x += _ploidy_votes(calls)
            latest[:] = [site]
    samples, origin = replace(Samples.anonymous(len(ids)), ids=ids), Origin(source.checksums)
    if (ploidy_on_x < 0).any():
        sexes = np.select([ploidy_on_x < 0, ploidy_on_x > 0], [str(MALE), str(FEMALE)], "").astype(object)
        samples = replace(samples, columns={"sex": sexes})
        origin += Origin(notes=(f"{source.name}: samples that are haploid on X are male, unless a sex is given.",))
    is_pipe = path == "-" or is_stream(path)
    return packer.finish(samples, origin, None if is_pipe else partial(_read_dosages, str(Path(path).resolve())))


def _calls(record: Any) -> tuple[NDArray[np.int16] | None, int]:
    """The alleles [sample, place] and the highest ploidy. The array's last column, the phase, is not used."""
    if "GT" not in record.FORMAT:
        return None, 2
    genotype = record.genotype
    return genotype.array(NO_ALLELE), genotype.ploidy


def _ploidy_votes(calls: NDArray[np.int16]) -> NDArray[np.int8]:
    """For each sample, 1 if it has two alleles, -1 if it has one, and otherwise 0."""
    return np.array([0, -1, 1], np.int8)[(calls[:, 0] >= 0).view(np.int8) + (calls[:, 1] >= 0)]


def _dosages(record: Any, calls: NDArray[np.int16] | None, ploidy: int) -> Dosages | None:
    """A record's dosages [alternative allele, sample], on a scale from 0 to 2 for haploid samples too."""
    if not record.ALT or (field := next(filter(record.FORMAT.__contains__, ("DS", "GP")), None)) is None:
        return None
    values, n_alleles = record.format(field), len(record.ALT) + 1
    if values is None or values.dtype.kind != "f":
        raise ValueError(f"the header does not declare {field} with Type=Float")
    if calls is None:
        is_haploid = np.isnan(values[:, n_alleles:]).all(1) & (field == "GP")
        ploidies = np.where(is_haploid, 1, 2)
    else:
        ploidies = (calls[:, :ploidy] != NO_ALLELE).sum(1)
        # A lone "." says nothing of the ploidy.
        ploidies[(ploidies == 1) & (calls[:, 0] < 0)] = 2
    if field == "DS":
        if values.shape[1] != n_alleles - 1:
            return None
        scale = np.array([np.nan, 2, 1, np.nan], np.float32)[np.minimum(ploidies, 3)]
        # Some programs write a haploid dosage from 0 to 1, and others from 0 to 2.
        if (values[ploidies == 1] > 1.001).any():
            scale[ploidies == 1] = 1
        return np.ascontiguousarray(values.T * scale)
    # Before VCF 4.3, GP could be on the Phred scale.
    if (values > 1).any() or ((ploidies == 2).any() and values.shape[1] < n_alleles * (n_alleles + 1) // 2):
        return None
    total = np.nansum(values, 1, keepdims=True)
    return expected_copies(values / np.where(total > 0, total, np.nan), ploidies, n_alleles)


def _read_dosages(path: str, sites: list[int]) -> list[Dosages | None]:
    """The dosages of a few sites. Of a text file, only their lines are parsed."""
    wanted = set(sites)
    with open_input(path) as source:
        opened = open_vcf(source, path) if is_binary(source) else open_sites(source, wanted)
        with opened as records, decoding(path, KIND):
            if is_binary(source):
                records = (record for at, record in zip(range(sites[-1] + 1), records, strict=False) if at in wanted)
            return [_dosages(record, *_calls(record)) for record in records]
