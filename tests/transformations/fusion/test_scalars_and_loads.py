"""The steps that clear the way for fusion and for vector loops."""

import pytest

from psytrans.lowering import Target
from psytrans.psyir import ArrayReference, Assignment, IfBlock, Loop, TileLoop
from psytrans.scheduling import schedule_fused
from psytrans.scheduling.offload import offload_routines
from psytrans.transformations import (
    ChooseElementsTrans,
    PropagateSizeTrans,
    ReadEarlyTrans,
    RenameScalarTrans,
)

GRID = {"real": "u(n,n), c(n,-1:n+2), f(n,n), dy(0:n+1), s", "local": "integer :: donor, far"}
UPWIND = """
do j = 1, n
  do i = 1, n
    if (u(i,j) > 0) then
      donor = j - 1; far = donor - 1
    else
      donor = j; far = min(j + 2, n)
    end if
    {}
  end do
end do
"""


@pytest.mark.parametrize(
    "use",
    [
        "f(i,j) = c(i,donor) - c(i,far); if (f(i,j) > 1) f(i,j) = dy(donor)*c(i,donor)",
        "s = c(i,donor); c(i,j) = s + 1; f(i,j) = c(i,donor) + far",
        "if (u(i,j) > 2) s = c(i,far); f(i,j) = c(i,far)",
        "k = 1; s = c(k,donor) + c(i,donor); k = n; f(i,j) = s + 2*c(k,donor)",
    ],
)
def test_elements_are_chosen_instead_of_subscripts(program, use):
    case = program(UPWIND.format(use), **GRID)
    ChooseElementsTrans().apply(case.routine().walk(IfBlock)[0])
    subscripts = " ".join(r.debug_string() for r in case.routine().walk(ArrayReference))
    assert "donor" not in subscripts
    assert "far" not in subscripts
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    ("use", "code"),
    [("donor = donor + 1; f(i,j) = c(i,donor)", "not-invariant"), ("f(i,j) = far", "wrong-target")],
)
def test_a_subscript_must_stay_as_it_was_chosen(program, refusal, use, code):
    case = program(UPWIND.format(use), **GRID)
    assert refusal(case, ChooseElementsTrans, case.routine().walk(IfBlock)[0]) == code


UNDER_IF = "do j = 1, n\n do i = 1, n\n  if ({}) f(i,j) = {}\n end do\n {}\nend do"


def test_an_element_that_exists_is_read_before_the_loop(program):
    case = program(UNDER_IF.format("u(i,j) > 0", "dy(j+1) + dy(j-1)*dy(j+1)", ""), **GRID)
    inner = case.routine().walk(Loop)[1]
    ReadEarlyTrans().apply(inner)
    assert "dy(" not in inner.debug_string()
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    "parts",
    [
        ("j < n", "dy(j+2)", ""),
        ("j > 1", "dy(i)", ""),
        ("j > 1", "dy(j-1)", "dy(j) = 1"),
        ("i > 1", "sum([(dy(j), j = 1, n)])", ""),
    ],
)
def test_an_element_that_may_not_exist_or_may_change_stays(program, refusal, parts):
    case = program(UNDER_IF.format(*parts), **GRID)
    assert refusal(case, ReadEarlyTrans, case.routine().walk(Loop)[1]) == "wrong-target"


TWO_USES = """
do j = 1, n; do i = 1, n; x = u(i,j); f(i,j) = x*x; end do; end do
x = 2
do j = 1, n; do i = 1, n; u(i,j) = x*f(i,j); end do; end do
"""


def test_a_scalar_that_is_used_again_does_not_keep_nests_apart(program):
    case = program(TWO_USES, real=GRID["real"], local="real(8) :: x")
    schedule_fused(case.routine())
    assert len([node for node in case.routine().nodes if isinstance(node, Loop)]) == 1
    case.assert_runs_like_original()


def test_a_value_that_may_be_read_later_keeps_its_variable(program, refusal):
    body = TWO_USES + "if (n > 9) x = 3\ns = x"
    case = program(body, real=GRID["real"], local="real(8) :: x")
    assert refusal(case, RenameScalarTrans, case.routine().walk(Assignment)[2]) == "live-out"


@pytest.mark.parametrize("transformation", [RenameScalarTrans, PropagateSizeTrans])
def test_an_assignment_that_allocates_a_scalar_stays(program, refusal, transformation):
    body = "m = n\ndo i = 1, m; dy(i) = 0; end do\ndeallocate(m)"
    case = program(body, real=GRID["real"], local="integer, allocatable :: m")
    assert refusal(case, transformation, case.routine()[0]) == "wrong-target"


def test_an_upwind_scheme_is_fused_by_rows_and_its_masked_rows_are_fetched(program):
    update = "do j = 2, n; do i = 1, n; u(i,j) = f(i,j) - f(i,j-1); end do; end do"
    case = program(UPWIND.format("f(i,j) = c(i,donor)") + update, **GRID)
    offload_routines([case.routine()], Target("cpu"))
    assert [loop.variable.name for loop in case.routine().walk(TileLoop)] == ["tile", "tile"]
    assert case.output(wrap_long_lines=False).count("Fetch(&c_") >= 2
