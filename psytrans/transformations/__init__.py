"""Changes to a tree that keep the program's meaning, or refuse.

Every transformation in a file of this package is a name here. Importing them all would slow
start-up, so the files are searched as text, and each is imported when its class is first used.
"""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from psytrans.transformations.base import OptionError, Transformation, TransformationError

_SUBCLASS = re.compile(rb"\nclass ([A-Z]\w*)\([\w, ]*Trans(?:formation)?\b")


@cache
def _modules() -> dict[str, str]:
    folder = Path(__file__).parent
    return {
        name.decode(): ".".join([__name__, *path.relative_to(folder).with_suffix("").parts])
        for path in sorted(folder.rglob("*.py"))
        for name in _SUBCLASS.findall(path.read_bytes())
    }


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if not name[0].isupper() or name not in _modules():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_modules()[name]), name)


def __dir__() -> list[str]:
    return ["OptionError", "Transformation", "TransformationError", *sorted(_modules())]
