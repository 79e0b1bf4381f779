"""The checks that stand between a passing `lrt` and the verdict `interaction`."""

import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from episcan.data.table import Columns
from episcan.engine.runner import Runner
from episcan.inference.background import Background
from episcan.inference.inflation import Inflation
from episcan.inference.linkage import Linkage
from episcan.inference.panel import Panel
from episcan.inference.phantoms import Phantoms
from episcan.inference.verdicts import Verdict
from episcan.kernels.tables import Sets
from episcan.models.base import SetTests, TraitModel
from episcan.stats import Floats


class Checks:
    """They use every SNP that passed quality control, and fit the background only when a set first needs it."""

    def __init__(
        self,
        model: TraitModel,
        alpha: float,
        runner: Runner,
        known_leads: Sequence[int] = (),
        background: Background | None = None,
    ) -> None:
        if background is not None:
            background.require_match(model, alpha)
        self._data, self._model, self._alpha, self._runner = model.data, model.whole, alpha, runner
        self.known_leads, self.background = known_leads, background
        self._lock = threading.Lock()
        self._tools: tuple[Phantoms, Inflation] | None = None
        self._on_normal_scores: Phantoms | None = None

    @cached_property
    def linkage(self) -> Linkage:
        return Linkage(self._model.data)

    @cached_property
    def _panel(self) -> Panel:
        made = self.background.panel if self.background else None
        return made if made and made.data is self._model.data else Panel(self.linkage)

    def prepare(self) -> tuple[Phantoms, Inflation]:
        """Fit the background, unless that has been done."""
        with self._lock:
            if self._tools is None:
                model, panel = self._model, self._panel
                if self.background is None:
                    self.background = Background.fit(model, panel, self._alpha, self._runner, self.known_leads)
                inflation = Inflation(panel, model.residuals(self.background.predictor))
                self._tools = Phantoms(model, self.background, panel, self._alpha), inflation
            return self._tools

    def _lrt_of_normal_scores(self, sets: Sets, cutoffs: Floats) -> Floats:
        """The test given the background, on the trait's normal scores, which get a background of their own."""
        with self._lock:
            if self._on_normal_scores is None:
                model = self._model.on_normal_scores()
                background = Background.fit(model, self._panel, self._alpha, self._runner)
                self._on_normal_scores = Phantoms(
                    model.less(background.predictor), background, self._panel, self._alpha
                )
        return self._on_normal_scores(sets, np.zeros(len(sets)), cutoffs, np.zeros(len(sets), bool))[0]

    def __call__(self, tests: SetTests, cutoffs: Floats) -> Columns:
        """The `verdicts`, `explained_by`, `lrt_adjusted` and `inflation` of sets whose `lrt` exceeds their cutoffs."""
        (phantoms, inflation_of), sets = self.prepare(), self._data.in_whole(tests.sets)
        lrt, explained_by = phantoms(sets, tests.lrt, cutoffs, tests.unadjusted.lrt > cutoffs)
        verdicts = np.where(explained_by == "", Verdict.INTERACTION, Verdict.PHANTOM).astype(np.int8)

        rows = np.flatnonzero(verdicts == Verdict.INTERACTION)
        verdicts[rows[self.linkage.are_close(sets[rows], tests.take(rows))]] = Verdict.LINKED
        rows = np.flatnonzero(verdicts == Verdict.INTERACTION)
        verdicts[rows[self.linkage.are_bridged(sets[rows])]] = Verdict.LINKED

        rows, inflation = np.flatnonzero(verdicts == Verdict.INTERACTION), np.full(len(sets), np.nan)
        inflation[rows] = inflation_of(sets[rows], cutoffs[rows])
        verdicts[lrt / inflation <= cutoffs] = Verdict.INFLATED

        if self._model.is_measured and len(rows := np.flatnonzero(verdicts == Verdict.INTERACTION)):
            passes = self._lrt_of_normal_scores(sets[rows], cutoffs[rows]) > cutoffs[rows]
            verdicts[rows[~passes]] = Verdict.SCALE
        return {"verdicts": verdicts, "explained_by": explained_by, "lrt_adjusted": lrt, "inflation": inflation}
