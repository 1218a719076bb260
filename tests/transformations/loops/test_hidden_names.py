"""The index of an implied DO, FORALL or DO CONCURRENT hides any variable of its name."""

import pytest

from psytrans.psyir import Loop
from psytrans.transformations import (
    IncreaseRankLoopArraysTrans,
    LoopFuseTrans,
    LoopPeelTrans,
    LoopSinkTrans,
    LoopUnrollTrans,
    PropagateSizeTrans,
    ReplaceInductionVariablesTrans,
)

VARIABLES = {"real": "a(3,0:n+2)", "local": "integer :: x", "module": "integer :: m"}


@pytest.mark.parametrize(
    "transformation", [LoopUnrollTrans, LoopPeelTrans, ReplaceInductionVariablesTrans]
)
def test_a_bound_is_not_written_where_an_index_hides_it(program, transformation):
    body = "k = 1; x = 0\ndo j = k, k + 1\nx = x + 2\nforall (k = 1:3) a(k,j) = x + j\nend do"
    case = program(body, **VARIABLES)
    transformation().apply(case.routine().walk(Loop)[0])
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    "inner",
    [
        "forall (i = 1:3) a(i,j) = j",
        "a(:,j) = [(j, i = 1, 3)]",
        "do concurrent (i = 1:3); a(i,j) = j; end do",
        "block; integer :: i; i = 2; a(i,j) = j; end block",
        "associate (i => k); a(1,j) = j; end associate",
    ],
)
def test_fusion_keeps_a_counter_from_another_of_its_name(program, refusal, inner):
    case = program(f"do i = 1, n; a(1,i) = 0; end do\ndo j = 1, n\n{inner}\nend do", **VARIABLES)
    assert refusal(case, LoopFuseTrans, *case.routine().nodes) == "counter-conflict"


def test_a_new_subscript_must_not_be_hidden(program, refusal):
    body = "do i = k, k + 2\nx = i\ndo j = 1, n; a(i,j) = sum([(x, k = 1, 2)]); end do\nend do"
    case = program(body, **VARIABLES)
    assert refusal(case, LoopSinkTrans, case.routine()[0]) == "counter-conflict"
    case = program("do j = 1, n; x = j; a(:,j) = [(x, j = 1, 3)]; end do", **VARIABLES)
    code = refusal(case, IncreaseRankLoopArraysTrans, case.routine()[0], ["x"])
    assert code == "counter-conflict"


def test_a_size_is_not_put_in_place_of_an_index(program, refusal):
    case = program("m = n\na(:,m) = [(m, m = 1, 3)]", **VARIABLES)
    assert refusal(case, PropagateSizeTrans, case.routine()[0]) == "counter-conflict"
