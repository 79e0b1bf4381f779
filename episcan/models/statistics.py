"""The statistics that a scan can rank by. This module loads no library, so the command line can list them."""

from dataclasses import dataclass
from typing import Any

from episcan.kernels.screens import ACCURACY, INTERACTION, JOINT


@dataclass(frozen=True)
class Statistic:
    name: str
    column: str
    screen: str
    """Which upper bounds dismiss the sets that cannot reach a score."""
    description: str

    @property
    def tests_interaction(self) -> bool:
        """Whether it measures the interaction alone, rather than any association of the set."""
        return self.screen == INTERACTION

    @property
    def is_chi_square(self) -> bool:
        """Whether it has a chi-square distribution under the null, so that it needs no permutations."""
        return self.screen != ACCURACY

    def df(self, levels: Any) -> Any:
        """The degrees of freedom for SNPs with `levels` [..., SNP] genotypes, if all their cells are occupied."""
        from episcan.data.factor import interaction_df, joint_df

        return interaction_df(levels) if self.tests_interaction else joint_df(levels)

    @property
    def with_covariates(self) -> "Statistic":
        """The statistic of an adjusted test. MDR's accuracy cannot be adjusted, so the joint test replaces it."""
        return self if self.is_chi_square else JOINT_TEST


INFORMATION = Statistic("ii", "g", INTERACTION, "interaction information")
JOINT_TEST = Statistic("joint", "joint_g", JOINT, "their joint association")
LRT = Statistic("lrt", "lrt", INTERACTION, "the likelihood-ratio test")
MDR = Statistic("mdr", "balanced_accuracy", ACCURACY, "the balanced accuracy of multifactor dimensionality reduction")

STATISTICS = {statistic.name: statistic for statistic in (INFORMATION, JOINT_TEST, LRT, MDR)}
