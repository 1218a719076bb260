"""Parallel regions, and the singles, barriers and taskwaits that writing adds to them."""

import re

import pytest
from directive_support import directives, outer_loops, refusal

from psytrans.emit.finish import DirectiveError
from psytrans.psyir import Assignment, Call, Loop, OMPTaskwaitDirective
from psytrans.transformations import (
    MaximalOMPParallelRegionTrans,
    OMPCPURoutineTrans,
    OMPDeclareTargetTrans,
    OMPLoopTrans,
    OMPMasterTrans,
    OMPMinimiseSyncTrans,
    OMPParallelLoopTrans,
    OMPParallelTrans,
    OMPSingleTrans,
    OMPTargetTrans,
    OMPTaskloopTrans,
    OMPTaskwaitTrans,
)

DATA = {"real": "a(n), b(n), c(n), s", "local": "real(8) :: t"}
CHAIN = """
do i = 1, n; a(i) = i; end do
do i = 1, n; b(i) = 2*i; end do
do i = 1, n; c(i) = a(n+1-i); end do
"""


def outline(case):
    """The directives, without their clauses."""
    return [re.sub(r" \w+\(.*\)", "", line) for line in directives(case)]


def share_out(case, **options):
    for loop in case.routine().walk(Loop):
        if loop.variable.name == "i":
            OMPLoopTrans().apply(loop, **options)


def test_each_thread_repeats_only_what_sets_its_own_variables(program):
    body = "t = 2*s\ndo i = 1, n; a(i) = t; end do\ns = s + a(1)\ndo i = 1, n; b(i) = s; end do"
    case = program(body, **DATA)
    share_out(case)
    OMPParallelTrans().apply(case.routine())
    assert directives(case)[0] == "parallel default(shared) private(i, t)"
    assert outline(case)[1:-1] == ["do", "end do", "single", "end single", "do", "end do"]
    case.assert_runs_like_original(50)


def test_a_region_with_no_worksharing_runs_its_statements_once(program):
    case = program("do i = 1, n; a(i) = a(i) + 1; end do\nprint *, i", **DATA)
    OMPParallelTrans().apply(outer_loops(case))
    assert directives(case)[:2] == ["parallel default(shared) shared(i)", "single"]
    case.assert_runs_like_original()


def test_the_threads_meet_between_reading_a_scalar_and_resetting_it(program):
    body = """
    do k = 1, 20
      s = 0
      do i = 1, n; a(i) = a(i) + 1; s = s + a(i); end do
      if (s > 9*n) exit
    end do
    """
    case = program(body, **DATA)
    share_out(case, enable_reductions=True)
    OMPParallelTrans().apply(case.routine())
    assert outline(case)[1:3] == ["barrier", "single"]
    case.assert_runs_like_original(50)


def test_nowait_stays_only_where_nothing_depends_on_the_loop(program):
    case = program(CHAIN, **DATA)
    OMPCPURoutineTrans().apply(case.routine(), nowait=True)
    ends = [line for line in directives(case) if line.startswith("end")]
    assert ends == ["end do nowait", "end do", "end do nowait", "end parallel"]
    case.assert_runs_like_original(500)


def test_a_dependence_on_the_previous_trip_needs_a_barrier(program):
    body = (
        "do k = 1, 9\ndo i = 1, n; a(i) = b(n+1-i); end do\ndo i = 1, n; b(i) = k + a(1); end do\n"
    )
    case = program(body + "end do", **DATA)
    share_out(case)
    MaximalOMPParallelRegionTrans().apply(case.routine())
    OMPMinimiseSyncTrans().apply(case.routine())
    assert outline(case)[:5] == ["parallel", "barrier", "do", "end do", "do"]
    case.assert_runs_like_original(500)


def test_maximal_regions_stop_at_what_they_cannot_hold(program):
    case = program(
        f"t = 1\n{CHAIN}\nprint *, s\nif (n > 2) then\n{CHAIN}\nprint *, t\nend if", **DATA
    )
    share_out(case)
    regions = MaximalOMPParallelRegionTrans().apply(case.routine())
    assert [len(region.dir_body.children) for region in regions] == [3, 3]
    case.assert_runs_like_original()


def test_others_wait_for_the_master(program):
    case = program("s = s + 1\ndo i = 1, n; a(i) = s; end do", **DATA)
    share_out(case)
    OMPMasterTrans().apply(case.routine().walk(Assignment)[0])
    OMPParallelTrans().apply(case.routine())
    assert outline(case)[1:5] == ["master", "end master", "barrier", "do"]
    case.assert_runs_like_original()


def test_a_worksharing_loop_with_no_region_is_not_written(program):
    case = program(CHAIN, **DATA)
    share_out(case)
    with pytest.raises(DirectiveError) as refused:
        case.output()
    assert refused.value.code == "orphaned-directive"


def test_nesting_rules(program):
    case = program("do j = 1, n; do i = 1, n; a(j) = 0; end do; end do\ns = 1\nt = 2", **DATA)
    outer, inner = case.routine().walk(Loop)
    directive = OMPParallelLoopTrans().apply(outer)
    assert refusal(case, OMPLoopTrans(), inner, force=True) == "bad-nesting"
    assert refusal(case, OMPSingleTrans(), inner) == "bad-nesting"
    assert refusal(case, OMPParallelLoopTrans(), outer) == "bad-nesting"
    assert refusal(case, OMPParallelTrans(), [directive, case.routine()[2]]) == "not-adjacent"


def test_a_region_cannot_be_left_by_a_jump(program):
    case = program(f"if (n < 2) return\n{CHAIN}", **DATA)
    assert refusal(case, OMPParallelTrans(), case.routine(), force=True) == "jump-out"


@pytest.mark.parametrize("is_explicit", [False, True])
def test_taskloops_wait_only_for_what_they_need(program, is_explicit):
    case = program(CHAIN, **DATA)
    for loop in outer_loops(case):
        OMPTaskloopTrans(grainsize=4, nogroup=True).apply(loop)
    OMPSingleTrans().apply(case.routine())
    region = OMPParallelTrans().apply(case.routine())
    if is_explicit:
        OMPTaskwaitTrans().apply(region)
    assert len(region.walk(OMPTaskwaitDirective)) == is_explicit
    assert [at for at, line in enumerate(directives(case)) if line == "taskwait"] == [6]
    case.assert_runs_like_original(500)


def test_asynchronous_target_regions_finish_before_any_way_out(program):
    case = program(f"{CHAIN}\nif (n > 900) return\ndo i = 1, n; b(i) = 0; end do", **DATA)
    for loop in outer_loops(case):
        OMPTargetTrans().apply(loop, nowait=True)
    waits = [at for at, line in enumerate(directives(case)) if line == "taskwait"]
    assert waits == [4, 7, 10]
    case.assert_runs_like_original(500)


def test_maps_follow_what_is_read_and_written(program):
    case = program("t = 2\na(:) = t*b(:)\nc(1) = 0\ns = a(1)", **DATA)
    OMPTargetTrans().apply(case.routine())
    assert directives(case)[0] == "target map(to: b) map(from: a) map(tofrom: c, s)"
    case.assert_runs_like_original()


SCALED = "real(8) function scaled(x)\nreal(8) :: x\nscaled = {}*x\nend function"


@pytest.mark.parametrize(
    ("body", "code"),
    [("print *, s", "host-only"), ("s = scaled(s)", "hidden-variable"), ("name = 'x'", "string")],
)
def test_what_a_device_cannot_do(program, body, code):
    module = "real(8) :: factor = 2\ncharacter(4) :: name"
    case = program(body, module=module, contains=SCALED.format("factor"), **DATA)
    assert refusal(case, OMPTargetTrans(), case.routine()) == code
    assert refusal(case, OMPDeclareTargetTrans(), case.routine("scaled")) == "hidden-variable"


def test_a_routine_is_marked_for_the_device_once(program):
    case = program("s = scaled(s)", contains=SCALED.format(2), **DATA)
    OMPDeclareTargetTrans().apply(case.routine().walk(Call)[0])
    OMPDeclareTargetTrans().apply(case.routine("scaled"))
    OMPTargetTrans().apply(case.routine())
    assert directives(case) == ["target map(tofrom: s)", "end target", "declare target"]
    case.assert_runs_like_original()


def test_a_scalar_comes_back_through_its_own_name_only(program):
    case = program("associate (x => s)\nx = a(1)\nend associate", **DATA)
    assignment = case.routine().walk(Assignment)[0]
    assert refusal(case, OMPTargetTrans(), assignment, force=True) == "associate-name"
    OMPTargetTrans().apply(case.routine())
    assert directives(case)[0] == "target map(to: a) map(tofrom: s)"
    case.assert_runs_like_original()
