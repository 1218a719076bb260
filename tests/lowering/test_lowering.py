import pytest

from psytrans.analysis import value_of
from psytrans.lowering import Offload, Planner, Target, evaluate
from psytrans.lowering.algebra import walk
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.places import Inquiry
from psytrans.psyir import Assignment


@pytest.mark.parametrize(
    "text",
    [
        "(n/2)*2 - mod(n, 3) + modulo(n, 4)",
        "n**2 + 2**n",
        "0.1*n + 1d0/n",
        "nint(n/2.0) + max(n, -3)",
        "merge(1.5, real(n), n > 0 .and. .not. n == 3)",
    ],
)
@pytest.mark.parametrize("n", [-7, 3, 4])
def test_an_expression_has_one_value_before_and_after_lowering(program, text, n):
    routine = program(f"s = {text}", real="s").routine()
    expression = routine.walk(Assignment)[0].rhs
    before = value_of(expression, {routine.symbol_table.lookup("n"): n})
    assert before is not None
    assert evaluate(HostScope().expression(expression), lambda _: n) == before


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_lowering_changes_nothing_and_maps_sizes_to_arguments(program, kind):
    body = "do j = 1, n; do i = 1, n; a(i,j) = b(j,i); end do; end do"
    case = program(body, real="a(n,n), b(n,n)")
    before = case.tree.copy()
    plan = Planner(Target(kind)).plan(case.routine())
    assert (case.tree, case.output()) == (before, case.source)
    ((launch,),) = [step.launches for step in walk(plan.body) if isinstance(step, Offload)]
    extents = [v for v in launch.values.values() if isinstance(v, Inquiry) and v.fact == "extent"]
    # The two arrays are declared alike, so one value serves both.
    assert [(str(value.place), value.dimension) for value in extents] == [("a", 0)]
