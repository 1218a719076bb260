"""Fortran text to PSyIR and back."""

import sys

from psytrans.fortran.project import Project
from psytrans.fortran.read_expressions import MAX_OPERATORS
from psytrans.fortran.snippets import parse_expression, parse_statements
from psytrans.fortran.writer import Writer

__all__ = ["Project", "Writer", "parse_expression", "parse_statements"]

# A long sum is a deep tree, and printing or typing it takes a few frames for each operator.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 8 * MAX_OPERATORS))
