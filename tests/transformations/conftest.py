"""The two outcomes that a test of a transformation looks for."""

import pytest
from support import run_fortran

from psytrans.transformations import TransformationError


@pytest.fixture
def runs_alike():
    """Compare a case with its original for loops of no trips, of one, and of several."""

    def compare(case, sizes=(0, 1, 2, 7), flags=()):
        printed = []
        for text in (case.source, case.output()):
            # One compilation serves every size.
            text = text.replace(
                "read *, n\n  call drive(n)", "\n  ".join(f"call drive({n})" for n in sizes)
            )
            printed.append(run_fortran(case.folder, case.files | {case.name: text}, flags=flags))
        assert printed[0].strip()
        assert printed[1] == printed[0], case.output()

    return compare


@pytest.fixture
def refusal():
    """The code with which a transformation refuses, having left the text as it was."""

    def attempt(case, transformation, *targets, **options):
        before = case.output()
        with pytest.raises(TransformationError) as refused:
            transformation().apply(*targets, **options)
        assert case.output() == before
        return refused.value.code

    return attempt
