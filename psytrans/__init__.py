"""Transform Fortran, and run it as OpenCL."""

from importlib import import_module
from typing import Any

from psytrans.api import load, parse, read, read_gocean, write
from psytrans.errors import PsytransError
from psytrans.psyir import services

#: The module of each tool's function. It is imported on first use, so that start-up stays quick.
_TOOLS = {
    "diff": "diff",
    "dump": "dumps",
    "explain": "explain",
    "recipe": "recipe",
    "record": "record",
    "replay": "replay",
    "runtime_source": "transform",
    "schedule": "steps",
    "transform": "transform",
    "tune": "tune",
    "verify": "verify",
}

__all__ = ["PsytransError", "__version__", "load", "parse", "read", "read_gocean", "write", *_TOOLS]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _TOOLS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.tools.{_TOOLS[name]}"), name)


services.install_details(
    lambda thing: import_module(f"{__name__}.tools.dumps.details").details_for(thing)
)
