"""What scripts written for PSyclone expect: its import paths, and a few classes of its own."""

from psytrans.compat.imports import psyclone_imports

__all__ = ["psyclone_imports"]
