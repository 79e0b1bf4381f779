"""Screen case/control GWAS data for epistasis.

Each name is imported on first use, so that `import episcan` loads neither NumPy nor numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

from episcan.version import __version__ as __version__

_MODULE_OF = {
    "Checkpoint": "io.checkpoint",
    "Shard": "engine.job",
    "merge": "workflows.merge",
    "write_shard": "workflows.merge",
    "DataError": "errors",
    "Dataset": "data.dataset",
    "EpiscanError": "errors",
    "Provenance": "io.provenance",
    "Runner": "engine.runner",
    "Table": "data.table",
    "UsageError": "errors",
    "Null": "inference.null",
    "ScanResult": "methods.scan.result",
    "ii_scan": "methods.scan.api",
    "info": "workflows.info",
    "read_dataset": "io.read",
    "read_null": "io.null_file",
    "write_null": "io.null_file",
    "read_provenance": "io.provenance",
    "write_table": "io.output",
    "StudyDesign": "simulate.design",
    "Study": "simulate.study",
    "simulate_study": "simulate.api",
    "write_study": "simulate.writing",
    "read_penetrances": "simulate.model_files",
    "read_frequencies": "simulate.model_files",
    "power": "workflows.power.api",
    "PowerResult": "workflows.power.api",
    "design_grid": "workflows.power.grid",
    "plot_power": "workflows.power.figure",
    "Finding": "workflows.power.methods",
    "Trial": "workflows.power.methods",
    "cmim": "methods.cmim",
    "Adjustment": "models.adjustment",
    "adjust_scan": "workflows.follow_up.refit",
    "ancestry_components": "models.ancestry",
    "follow_up": "workflows.follow_up.api",
    "FollowUpResult": "workflows.follow_up.result",
    "read_covariates": "io.samples.covariates",
    "read_genes": "io.genes",
    "read_results": "io.results",
    "report": "workflows.report.api",
    "Report": "workflows.report.api",
    "gearm": "methods.gearm",
    "dbmpso": "methods.dbmpso",
    "gaba": "methods.gaba",
    "SearchResult": "methods.search.result",
    "Rule": "data.rules",
    "read_rules": "io.rules.file",
    "write_rules": "io.rules.file",
    "parse_rule": "io.rules.file",
    "predict": "workflows.predict",
    "Prediction": "workflows.predict",
    "permute": "workflows.permute",
}

if TYPE_CHECKING:
    from episcan.data.dataset import Dataset as Dataset
    from episcan.data.rules import Rule as Rule
    from episcan.data.table import Table as Table
    from episcan.engine.job import Shard as Shard
    from episcan.engine.runner import Runner as Runner
    from episcan.errors import DataError as DataError
    from episcan.errors import EpiscanError as EpiscanError
    from episcan.errors import UsageError as UsageError
    from episcan.inference.null import Null as Null
    from episcan.io.checkpoint import Checkpoint as Checkpoint
    from episcan.io.genes import read_genes as read_genes
    from episcan.io.null_file import read_null as read_null
    from episcan.io.null_file import write_null as write_null
    from episcan.io.output import write_table as write_table
    from episcan.io.provenance import Provenance as Provenance
    from episcan.io.provenance import read_provenance as read_provenance
    from episcan.io.read import read_dataset as read_dataset
    from episcan.io.results import read_results as read_results
    from episcan.io.rules.file import parse_rule as parse_rule
    from episcan.io.rules.file import read_rules as read_rules
    from episcan.io.rules.file import write_rules as write_rules
    from episcan.io.samples.covariates import read_covariates as read_covariates
    from episcan.methods.cmim import cmim as cmim
    from episcan.methods.dbmpso import dbmpso as dbmpso
    from episcan.methods.gaba import gaba as gaba
    from episcan.methods.gearm import gearm as gearm
    from episcan.methods.scan.api import ii_scan as ii_scan
    from episcan.methods.scan.result import ScanResult as ScanResult
    from episcan.methods.search.result import SearchResult as SearchResult
    from episcan.models.adjustment import Adjustment as Adjustment
    from episcan.models.ancestry import ancestry_components as ancestry_components
    from episcan.simulate.api import simulate_study as simulate_study
    from episcan.simulate.design import StudyDesign as StudyDesign
    from episcan.simulate.model_files import read_frequencies as read_frequencies
    from episcan.simulate.model_files import read_penetrances as read_penetrances
    from episcan.simulate.study import Study as Study
    from episcan.simulate.writing import write_study as write_study
    from episcan.workflows.follow_up.api import follow_up as follow_up
    from episcan.workflows.follow_up.refit import adjust_scan as adjust_scan
    from episcan.workflows.follow_up.result import FollowUpResult as FollowUpResult
    from episcan.workflows.info import info as info
    from episcan.workflows.merge import merge as merge
    from episcan.workflows.merge import write_shard as write_shard
    from episcan.workflows.permute import permute as permute
    from episcan.workflows.power.api import PowerResult as PowerResult
    from episcan.workflows.power.api import power as power
    from episcan.workflows.power.figure import plot_power as plot_power
    from episcan.workflows.power.grid import design_grid as design_grid
    from episcan.workflows.power.methods import Finding as Finding
    from episcan.workflows.power.methods import Trial as Trial
    from episcan.workflows.predict import Prediction as Prediction
    from episcan.workflows.predict import predict as predict
    from episcan.workflows.report.api import Report as Report
    from episcan.workflows.report.api import report as report
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'episcan' has no attribute {name!r}")
        return getattr(importlib.import_module(f"episcan.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
