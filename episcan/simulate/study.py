"""A simulated study, which is only a recipe until its genotypes are asked for."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Samples
from episcan.data.genotypes import Genotypes
from episcan.data.table import Columns, Table
from episcan.data.trait import Trait
from episcan.kernels.packing import Words
from episcan.kernels.sampling import spoil_calls
from episcan.simulate.design import StudyDesign
from episcan.simulate.models import common_maf
from episcan.simulate.penetrance import Effect
from episcan.simulate.sources import SimulatedCalls, words_for


@dataclass(frozen=True, eq=False)
class Planted:
    snps: tuple[int, ...]
    """Indices in the study, in the order of the effect's table."""
    effect: Effect


@dataclass(frozen=True, eq=False)
class Study:
    design: StudyDesign
    source: SimulatedCalls
    samples: Samples
    trait: Trait
    planted: list[Planted]
    key: np.uint64
    covariates: Columns = field(default_factory=dict)
    """Each sample's `ancestry` and `exposure`, if the design has them."""
    polygenic_snps: tuple[int, ...] = ()

    @property
    def n_snps(self) -> int:
        return self.source.n_snps

    @property
    def n_samples(self) -> int:
        return len(self.trait.values)

    @property
    def status(self) -> NDArray[np.int8]:
        """CASE or CONTROL for each sample of a case/control study."""
        if self.design.is_quantitative:
            raise AttributeError("A quantitative study has no status. Use `trait.values`.")
        return self.trait.values

    def words(self, snps: range, words: range) -> Words:
        """The calls [SNP, word] of whole LD blocks, with errors and missing calls, as in a .bed file."""
        rows = self.source.rows(snps, words)
        if self.design.error or self.design.missing:
            spoil_calls(self.key, snps.start, words.start, float(self.design.error), float(self.design.missing), rows)
        return rows

    def bed_rows(self, snps: range) -> NDArray[np.uint8]:
        """The bytes [SNP, byte] that a .bed file has for whole LD blocks."""
        rows = self.words(snps, range(words_for(self.n_samples))).view(np.uint8)[:, : -(-self.n_samples // 4)]
        rows[:, -1] &= np.uint8(0xFF >> 2 * (-self.n_samples % 4))
        return np.ascontiguousarray(rows)

    def dataset(self) -> Dataset:
        """The study in memory. Monomorphic SNPs stay, so that the indices in `planted` hold."""
        everything = range(self.n_snps)
        genotypes = Genotypes.from_bed(self.bed_rows(everything), self.n_snps, self.n_samples)
        return Dataset(genotypes, self.source.snps(everything), self.described_samples(), self.trait)

    def described_samples(self) -> Samples:
        """The samples, with the covariates among their columns."""
        texts = {name: np.array(list(map(str, values.tolist())), object) for name, values in self.covariates.items()}
        return replace(self.samples, columns=self.samples.columns | texts)

    def names(self, planted: Planted) -> list[str]:
        return self._names(planted.snps)

    def _names(self, snps: tuple[int, ...]) -> list[str]:
        return [self.source.snps(range(snp, snp + 1)).ids[0] for snp in snps]

    def truth(self) -> Table:
        """A row for each planted effect, or one without SNPs if there is none; then the polygenic background's."""
        is_quantitative, mafs_differ = self.design.is_quantitative, bool(self.planted) and not common_maf(self.design)
        rows: list[tuple[object, ...]] = []
        for planted in self.planted:
            effect, names = planted.effect, self.names(planted)
            means = ",".join(f"{mean:.6g}" for mean in effect.means)
            maf = ",".join(f"{maf:.6g}" for maf in effect.mafs) if mafs_differ else effect.maf
            numbers = round(effect.h2, 12), None if is_quantitative else effect.prevalence, maf
            rows.append((effect.model, ",".join(names), *numbers, means, effect.rule.format(*names)))
        if not rows:
            h2 = 0.0 if self.design.family == "null" else None
            rows.append((self.design.model, "", h2, self.design.prevalence, None, "", ""))
        if self.polygenic_snps:
            snps = ",".join(self._names(self.polygenic_snps))
            rows.append(("polygenic", snps, self.design.polygenic, None, None, "", ""))
        cells = "slopes" if self.design.family == "exposure" else "means" if is_quantitative else "penetrances"
        kinds = {"model": object, "snps": object, "h2": float, "prevalence": float}
        kinds |= {"maf": object if mafs_differ else float, cells: object, "rule": object}
        named = zip(kinds.items(), zip(*rows, strict=True), strict=True)
        columns = {name: np.array(values, kind) for (name, kind), values in named}
        if is_quantitative:
            del columns["prevalence"]
        return Table(columns)
