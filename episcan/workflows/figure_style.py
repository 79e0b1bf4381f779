"""What all figures share: colours that colour-blind readers can tell apart, and files that are the same each run."""

import io
import logging
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from episcan.errors import UsageError
from episcan.io.files import FilePath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's colours, without the yellow that vanishes on white."""

_NO_STAMPS: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "png": {"Software": None},
}
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.hashsalt": "episcan",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


def figure_format(path: FilePath) -> str:
    """The format that a file name asks for."""
    if (suffix := Path(path).suffix.lower()[1:]) not in _NO_STAMPS:
        raise UsageError(f"Cannot tell the format of the figure {path}. End its name in .svg, .pdf or .png.")
    return suffix


def figure_style() -> AbstractContextManager[Any]:
    """Draw and save inside this, so that the user's matplotlibrc changes nothing and names are never formulas."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    from matplotlib import style

    return style.context(["default", _STYLE])


def figure_bytes(figure: "Figure", file_format: str) -> bytes:
    """The figure as an SVG, PDF or PNG file with no date in it."""
    file = io.BytesIO()
    figure.savefig(file, format=file_format, metadata=_NO_STAMPS[file_format])
    return file.getvalue()
