"""What scripts written for PSyclone expect: its import paths, and a few classes of its own."""

from psytrans.compat.classes import using_project
from psytrans.compat.imports import MissingNameError, psyclone_imports

__all__ = ["MissingNameError", "psyclone_imports", "using_project"]
