"""The statistics that a scan can rank by. This module loads no library, so the command line can list them."""

from dataclasses import dataclass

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

    @property
    def with_covariates(self) -> "Statistic":
        """What stands in for it in an adjusted test. The joint test asks what an accuracy does, and can be adjusted."""
        return self if self.is_chi_square else JOINT_TEST


INFORMATION = Statistic("ii", "g", INTERACTION, "interaction information")
JOINT_TEST = Statistic("joint", "joint_g", JOINT, "their joint association")
LRT = Statistic("lrt", "lrt", INTERACTION, "the likelihood-ratio test")
MDR = Statistic("mdr", "balanced_accuracy", ACCURACY, "the balanced accuracy of multifactor dimensionality reduction")

STATISTICS = {statistic.name: statistic for statistic in (INFORMATION, JOINT_TEST, LRT, MDR)}
