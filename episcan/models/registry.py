"""Which model serves each kind of trait."""

from collections.abc import Container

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


def model_named_by(columns: Container[str]) -> type[TraitModel] | None:
    """The first model whose effect is among the columns of a result. The last one's, beta, may be in any."""
    return next((model for model in MODELS.values() if model.effect.column in columns), None)
