"""Screen GWAS data for epistasis.

`__init__.pyi` lists the public names, for type checkers and for this module. Each is imported on first use, so that
`import episcan` loads neither NumPy nor numba.
"""

import importlib
import re
from pathlib import Path
from typing import Any

_IMPORTS = re.findall(r"^from (\S+) import (\w+)", Path(__file__).with_suffix(".pyi").read_text("utf-8"), re.MULTILINE)
_MODULE_OF = {name: module for module, name in _IMPORTS}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'episcan' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
