"""The report, as a Python call."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from episcan.checks import check_choice
from episcan.data.dataset import Dataset
from episcan.data.hits import Hits
from episcan.defaults import FIGURE_FORMATS
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.io.files import FilePath, whole_file
from episcan.methods.scan.exposure import ExposureLike
from episcan.workflows.figure_style import figure_bytes, figure_style
from episcan.workflows.follow_up.api import HitsLike, as_hits
from episcan.workflows.meta.result import is_meta
from episcan.workflows.report.findings import Findings
from episcan.workflows.report.forest_plot import draw_forest
from episcan.workflows.report.genome_map import draw_map
from episcan.workflows.report.meta_findings import MetaFindings
from episcan.workflows.report.meta_page import meta_headline, meta_page
from episcan.workflows.report.network_plot import draw_network
from episcan.workflows.report.page import page
from episcan.workflows.report.risk_plot import draw_risk
from episcan.workflows.report.rule_cells import grid_snps
from episcan.workflows.report.rule_plot import draw_rules
from episcan.workflows.report.sentences import headline
from episcan.workflows.report.tail_plot import draw_tail

MOST_RISK_PLOTS = 120


@dataclass(frozen=True, eq=False)
class Report:
    findings: Findings | MetaFindings
    headline: str
    """The result in a sentence."""
    _drawings: Mapping[str, Callable[[], Figure]]
    _page: Callable[[dict[str, bytes]], str]

    @cached_property
    def html(self) -> str:
        """One page that needs no other file and no network."""
        return self._page(self._svgs)

    def figure_paths(self, folder: FilePath, formats: str | Sequence[str] = FIGURE_FORMATS) -> list[Path]:
        suffixes = formats.split(",") if isinstance(formats, str) else formats
        for suffix in suffixes:
            check_choice("formats", suffix, FIGURE_FORMATS)
        return [Path(folder, f"{name}.{suffix}") for name in self._drawings for suffix in suffixes]

    def save_figures(self, folder: FilePath, formats: str | Sequence[str] = FIGURE_FORMATS) -> None:
        """Write each figure into `folder`, which is made if need be, as SVG, PDF and PNG, or in just some `formats`."""
        paths = self.figure_paths(folder, formats)
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path in paths:
            content = self._svgs[path.stem] if path.suffix == ".svg" else self._render(path.stem, path.suffix[1:])
            with whole_file(path) as file:
                file.write(content)

    @cached_property
    def _svgs(self) -> dict[str, bytes]:
        return {name: self._render(name, "svg") for name in self._drawings}

    def _render(self, name: str, file_format: str) -> bytes:
        # Text stays text, to be searched and edited, so a glyph that matplotlib's font lacks is the viewer's to draw.
        with figure_style(), rc_context({"svg.fonttype": "none", "svg.hashsalt": name}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            return figure_bytes(self._drawings[name](), file_format)


def _drawings(findings: Findings) -> Iterator[tuple[str, Callable[[], Figure]]]:
    yield "map", partial(draw_map, findings)
    if findings.is_search:
        yield "rules", partial(draw_rules, findings)
    elif findings.calibration:
        yield "tail", partial(draw_tail, findings)
    if findings.found.any() and len(findings.pairs(findings.featured)[0]):
        yield "network", partial(draw_network, findings)
    if findings.hits.exposure and not findings.with_exposure:
        return
    drawable = [row for row in findings.featured if grid_snps(findings, row)]
    for row in drawable[:MOST_RISK_PLOTS]:
        yield f"risk-{findings.best_rows.index(row) + 1}", partial(draw_risk, findings, row)


def report(
    data: Dataset | Hits | None,
    results: HitsLike | None = None,
    *,
    exposure: ExposureLike | None = None,
    runner: Runner | None = None,
) -> Report:
    """A report on what a scan, follow-up or search of `data` returned, or on what `read_results` read.

    Results that have no verdicts, such as PLINK's, are first refitted by `follow_up`. A meta-analysis needs no data,
    and may be given alone: `report(meta(results))`. `exposure` is as for `follow_up`.
    """
    source = data if results is None else results
    if source is None or isinstance(source, Dataset):
        raise UsageError("Give the results to report, after their data.")
    if is_meta(hits := as_hits(source)):
        joined = MetaFindings.of(hits)
        forests = {f"forest-{row + 1}": partial(draw_forest, joined, row) for row in joined.featured}
        return Report(joined, meta_headline(joined), forests, partial(meta_page, joined))
    if not isinstance(data, Dataset):
        raise UsageError(f"The report on {hits.name} needs its data. Only the output of meta is reported without.")
    findings = Findings.of(data, hits, runner or Runner(), exposure)
    return Report(
        findings, headline(findings), dict(_drawings(findings)) if len(findings.rows) else {}, partial(page, findings)
    )
