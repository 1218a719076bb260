"""FoldConditionalReturnExpressionsTrans."""

import pytest

from psytrans.psyir import Return
from psytrans.transformations import FoldConditionalReturnExpressionsTrans


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("if (n < 3) return\nif (n > 7) return\nm = 1", 0),
        ("if (n < 3) then\nm = 2\nreturn\nm = 3\nend if\nm = m + 1\nreturn", 0),
        ("if (n < 3) then\nm = 2\nelse\nreturn\nend if\nm = m + 1", 0),
        ("if (n < 3) then\nreturn\nelse if (n > 7) then\nreturn\nend if\nm = 1", 0),
        ("select case (n)\ncase (5)\nif (m > 0) return\nm = 9\nend select", 0),
        ("do i = 1, n\nif (i > 4) return\nend do\nif (n < 3) return\nm = 1", 1),
        ("if (n > 7) go to 10\nif (n < 3) return\nm = 1\n10 m = m + 1", 1),
    ],
)
def test_folding_keeps_the_results(program, runs_alike, body, left):
    case = program(body, integer="m")
    FoldConditionalReturnExpressionsTrans().apply(case.routine())
    assert len(case.routine().walk(Return)) == left
    runs_alike(case, sizes=(1, 5, 9))
    once = case.output()
    FoldConditionalReturnExpressionsTrans().apply(case.routine())
    assert case.output() == once


def test_a_comparison_is_negated_and_not_turned_round(program):
    case = program("if (s > 0) return\ns = 1", real="s")
    FoldConditionalReturnExpressionsTrans().apply(case.routine())
    assert "if (.not. (s > 0))" in case.output()
