"""Transform Fortran, and run it as OpenCL."""

from psytrans.api import load, parse, read, write
from psytrans.errors import PsytransError

__all__ = ["PsytransError", "__version__", "load", "parse", "read", "write"]
__version__ = "0.1.0"
