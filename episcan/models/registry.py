"""Which model serves each kind of trait."""

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.trait import CaseControl, Quantitative, Trait
from episcan.models.base import TraitModel
from episcan.models.binary.model import BinaryModel
from episcan.models.linear.model import LinearModel

MODELS: dict[type[Trait], type[TraitModel]] = {CaseControl: BinaryModel, Quantitative: LinearModel}


def model_of(data: Dataset) -> TraitModel:
    """The model of a dataset's trait, with no covariates."""
    data.require_trait()
    return MODELS[type(data.trait)](data, np.empty((0, data.n_samples)))
