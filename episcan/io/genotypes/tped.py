"""PLINK's text fileset with a SNP a row: a .tped and its .tfam."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from episcan.data.dataset import Origin
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.packer import Site
from episcan.io.genotypes.ped import read_calls, read_headless
from episcan.io.genotypes.plink_columns import MAP
from episcan.io.genotypes.sample_info import FAM_PHENOTYPE, read_fam
from episcan.io.genotypes.variables import row_positions
from episcan.io.text import require_files


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    tped, tfam = files
    require_files(*files)
    samples, tfam_checksum = read_fam(tfam)
    grid, checksum = read_headless(tped, len(MAP), len(samples.ids), f"samples of {tfam}")
    chromosomes, names, _, places = grid.cut(np.arange(grid.n_rows), np.arange(len(MAP))).T
    sites = list(map(Site, chromosomes, names, row_positions(grid, places).tolist(), [()] * len(names)))
    packer = read_calls(grid, sites, len(MAP), len(samples.ids), site_a_row=True)
    file = packer.finish(samples, Origin(checksum | tfam_checksum))
    return replace(file, name=tfam, has_plink_codes=True, phenotype_column=FAM_PHENOTYPE)
