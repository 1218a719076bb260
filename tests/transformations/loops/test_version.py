"""LoopVersionTrans, and what the analyses take from the IFs around a loop."""

import pytest

from psytrans.analysis import parallelism_of
from psytrans.lowering import Target
from psytrans.psyir import Loop, OMPParallelDoDirective
from psytrans.scheduling import schedule_openmp
from psytrans.scheduling.offload import offload_routines
from psytrans.transformations import LoopVersionTrans

DATA = {"real": "u(0:n+1,3), v(0:n+1,3)", "local": "integer :: old, new"}
SWEEP = "do i = 1, n; u(i,new) = u(i-1,old) + u(i+1,old); end do"
STEPS = """
do k = 0, 5
  old = 1 + mod(k, 2); new = 1 + mod(k, 3)
  rows: do i = 1, n
    if (i == 3) cycle rows
    u(i,new) = u(i-1,old) + v(i+1,j)
    v(i,new) = u(i,new) - v(i,old)
  end do rows
end do
"""


def test_each_version_runs_when_it_should(program, runs_alike):
    case = program("j = 3" + STEPS, **DATA)
    loop = case.tree.walk(Loop)[1]
    assert not parallelism_of(loop).obstacles[0].proven
    branch = LoopVersionTrans().apply(loop)
    assert branch.condition.debug_string() == "new /= old .and. new /= j"
    assert not parallelism_of(branch.if_body.nodes[0]).obstacles
    assert parallelism_of(branch.else_body.nodes[0]).obstacles
    runs_alike(case)


def test_the_schedules_free_a_loop_over_time_levels(program, runs_alike):
    case = program("j = 3" + STEPS, **DATA)
    schedule_openmp(case.routine())
    assert len(case.routine().walk(OMPParallelDoDirective)) == 1
    runs_alike(case, sizes=(0, 1, 40))
    summary = offload_routines([program("j = 3" + STEPS, **DATA).routine()], Target("cpu", False))
    assert [line.split(": ")[2].split()[0] for line in summary] == ["offloaded"]


@pytest.mark.parametrize(
    ("body", "is_independent"),
    [
        ("if (n > 1 .and. old /= new) then\n{}\nend if", True),
        ("if (n > 1 .or. old /= new) then\n{}\nend if", False),
        ("if (old /= new) then\nk = 1\nelse\n{}\nend if", False),
        ("if (old /= new) then\nold = k\n{}\nend if", False),
        ("if (old /= new) then\ndo k = 1, 2\n{}\nnew = old\nend do\nend if", False),
        ("if (old /= new) then\ndo concurrent (new = 1:1)\n{}\nend do\nend if", False),
        ("if (old /= new + 1) then\n{}\nend if", False),
    ],
)
def test_a_test_counts_only_while_it_must_still_hold(program, body, is_independent):
    loop = program(body.format(SWEEP), **DATA).routine().walk(Loop)[-1]
    assert (not parallelism_of(loop).obstacles) == is_independent


@pytest.mark.parametrize(
    "body",
    [
        "do i = 1, n; u(i,new) = u(i,old); end do",
        "do i = 1, n; u(i,old+1) = u(i-1,old); end do",
        "do i = 1, n; old = i; u(i,new) = u(i-1,old); end do",
        "do i = 1, n; u(i,new) = u(i-1,n/old); end do",
    ],
)
def test_a_loop_with_no_levels_to_test_is_refused(program, refusal, body):
    case = program(body, **DATA)
    assert refusal(case, LoopVersionTrans, case.tree.walk(Loop)[0]) == "wrong-target"


def test_a_loop_that_a_test_would_not_free_is_left_alone(program):
    case = program("do i = 1, n; u(i,new) = u(i-1,old) + u(i-1,new); end do", **DATA)
    schedule_openmp(case.routine())
    assert case.output() == case.source
