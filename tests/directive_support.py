"""Reading the directives of an output, and checking refusals."""

import re

import pytest

from psytrans.psyir import Loop
from psytrans.transformations import TransformationError


def directives(case):
    """Each directive of the output, on one line and without its `!$omp` or `!$acc`."""
    text = re.sub(r"\s*&?\n\s*!\$(?:omp|acc)& *", " ", case.output())
    return re.findall(r"^\s*!\$(?:omp|acc) (.*)", text, re.M)


def outer_loops(case):
    return case.routine().walk(Loop, stop_type=Loop)


def refusal(case, transformation, target, **options):
    """The code with which a transformation refuses. The text must not change."""
    before = case.output()
    with pytest.raises(TransformationError) as refused:
        transformation.apply(target, **options)
    assert case.output() == before
    return refused.value.code
