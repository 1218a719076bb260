"""Loop directives: their clauses, refusals and options."""

from dataclasses import replace

import pytest
from directive_support import directives, outer_loops, refusal
from support import run_fortran

from psytrans.config import current_config, using_config
from psytrans.emit.finish import DirectiveError
from psytrans.fortran import parse_statements
from psytrans.psyir import Assignment, Loop, Operator
from psytrans.transformations import (
    LoopTilingTrans,
    OMPCriticalTrans,
    OMPLoopTrans,
    OMPParallelLoopTrans,
    OMPParallelTrans,
    OMPTargetTrans,
    OptionError,
    TransformationError,
)

DATA = {"real": "a(n), b(n), c(n, n), s", "integer": "m", "logical": "flag"}
LOCAL = "real(8) :: t, w(4), v(n)"
PARALLEL = OMPParallelLoopTrans(omp_schedule="static")
REDUCE = {"enable_reductions": True}


@pytest.mark.parametrize(
    ("body", "options", "clauses"),
    [
        ("do i = 1, n; a(i) = b(i); end do", {}, ""),
        ("do i = 1, n; t = b(i); do j = 1, n; c(j, i) = t; end do; end do", {}, "private(j, t)"),
        ("do i = 1, n; s = b(i); a(i) = s; end do", {}, "firstprivate(s) lastprivate(s)"),
        ("do m = 3, n, 2; a(m) = 1; end do", {}, "lastprivate(m)"),
        ("do i = 1, n; s = s - a(i); m = max(m, i); end do", REDUCE,
         "reduction(+:s) reduction(max:m)"),
        ("do i = 1, n; flag = flag .or. a(i) > 6; end do", REDUCE, "reduction(.or.:flag)"),
        ("w = 0\ndo i = 1, n; w(mod(i, 4) + 1) = w(mod(i, 4) + 1) + i; end do\ns = w(2)", REDUCE,
         "reduction(+:w)"),
        ("do i = 1, n; v = b(i); a(i) = v(2); end do", {"privatise_arrays": True}, "private(v)"),
        ("do i = 1, n; w = b(i); a(i) = w(2); end do", {}, "private(w)"),
        ("do j = 1, n; do i = 1, n; c(i, j) = i; end do; end do", {"collapse": True},
         "collapse(2)"),
        ("do j = 1, n; do i = 1, j; c(i, j) = i; end do; end do", {"collapse": 2}, "private(i)"),
        ("do j = 1, n; do i = 2, n; c(i, j) = c(i-1, j); end do; end do", {"collapse": 2},
         "private(i)"),
        ("do i = 1, n; if (b(i) > 0) t = i; if (b(i) > 1) a(i) = t; end do", {"force": True},
         "firstprivate(t)"),
        ("do i = 1, n; a(mod(3*i, n) + 1) = i; end do", {"ignore_dependencies_for": ["A"]}, ""),
        ("do 10 i = 1, n\ndo 10 j = 1, n\nif (i == j) go to 10\nc(j, i) = i\n10 continue", {},
         "private(j)"),
    ],
)  # fmt: skip
def test_clauses_keep_the_results_even_with_no_iteration(program, body, options, clauses):
    case = program(body, local=LOCAL, **DATA)
    PARALLEL.apply(outer_loops(case)[0], **options)
    wanted = " ".join(f"parallel do default(shared) {clauses} schedule(static)".split())
    assert directives(case) == [wanted, "end parallel do"]
    for n in (0, 7) if "lastprivate" in clauses else (7,):
        case.assert_runs_like_original(n)


@pytest.mark.parametrize(
    ("body", "options", "code"),
    [
        ("do i = 2, n; a(i) = a(i-1); end do", {}, "carried-dependence"),
        ("do i = 1, n; print *, i; end do", {}, "carried-dependence"),
        ("do i = 1, n; s = s + a(i); end do", {}, "reduction"),
        ("do i = 1, n; s = s*a(i); end do", {"reduction_ops": [Operator.ADD]}, "reduction"),
        ("do i = 1, n; a(:) = a(:) + i; end do", REDUCE, "carried-dependence"),
        ("do i = 1, n; v = b(i); a(i) = v(2); end do", {}, "private-array"),
        ("do i = 1, n; if (a(i) > 0) exit; end do", {"force": True}, "jump-out"),
        ("k = n\ndo i = 1, k; k = i; a(i) = k; end do", {}, "not-invariant"),
        ("do concurrent (i = 1:n); a(i) = 0; end do", {"force": True}, "do-concurrent"),
        ("!$omp parallel do\ndo i = 1, n; a(i) = 0; end do", {}, "user-directive"),
        ("10 do i = 1, n; a(i) = a(i) + 1; end do\nif (a(1) < 9) go to 10", {}, "jump-in"),
        ("do i = 2, n; a(i) = a(i-1); end do", {"ignore_dependencies_for": ["b"]},
         "carried-dependence"),
        ("do i = 2, n; print *, i; a(i) = a(i-1); end do", {"node_type_check": False},
         "carried-dependence"),
    ],
)  # fmt: skip
def test_refusals(program, body, options, code):
    case = program(body, local=LOCAL, **DATA)
    assert refusal(case, PARALLEL, outer_loops(case)[0], **options) == code


@pytest.mark.parametrize(
    ("module", "callee", "code"),
    [
        ("", "integer, save :: calls = 0\ncalls = calls + 1\nx = calls", "carried-dependence"),
        ("", "integer :: k\n!$omp do\ndo k = 1, 3; x = k; end do", "callee-directive"),
        ("real :: own = 1\n!$omp threadprivate(own)", "x = own", "threadprivate"),
    ],
)
def test_what_a_callee_does_counts(program, module, callee, code):
    routine = f"subroutine set(x)\nreal(8) :: x\n{callee}\nend subroutine"
    case = program("do i = 1, n; call set(a(i)); end do", module=module, contains=routine, **DATA)
    assert refusal(case, PARALLEL, outer_loops(case)[0]) == code


def test_a_pure_routine_cannot_hold_a_directive(source):
    case = source(
        "pure subroutine work(a)\nreal, intent(out) :: a(9)\ndo i = 1, 9\na(i) = 0\nend do\nend\n"
    )
    assert refusal(case, PARALLEL, outer_loops(case)[0], force=True) == "pure-routine"


def test_the_log_records_what_was_overruled(program):
    case = program("do i = 1, n; print *, i; end do")
    PARALLEL.apply(outer_loops(case)[0], {"node-type-check": False})
    assert case.tree.log[-1].overruled == ["carried-dependence"]
    assert len(directives(case)) == 2


@pytest.mark.parametrize(
    "options",
    [{"omp_schedule": "static) if(0"}, {"collapse": "2"}, {"ignore_dependencies_for": "a"}],
)
def test_a_bad_option_is_an_error_and_no_refusal(program, options):
    case = program("do i = 1, n; a(i) = 0; end do", **DATA)
    with pytest.raises(OptionError):
        PARALLEL.apply(outer_loops(case)[0], **options)


def test_clauses_follow_later_edits(program):
    case = program("do i = 1, n; a(i) = b(i); end do", local=LOCAL, **DATA)
    (loop,) = outer_loops(case)
    PARALLEL.apply(loop)
    loop.loop_body.children.extend(parse_statements("t = i"))
    assert "private(t)" in directives(case)[0]
    loop.loop_body.children.extend(parse_statements("b(1) = t"))
    with pytest.raises(DirectiveError) as refused:
        case.output()
    assert refused.value.code == "carried-dependence"
    assert "case.f90:" in str(refused.value)


def test_a_directive_survives_tiling(program):
    case = program("do j = 1, n; do i = 1, n; c(i, j) = c(i, j) + j; end do; end do", **DATA)
    (loop,) = outer_loops(case)
    PARALLEL.apply(loop, collapse=2)
    LoopTilingTrans().apply(loop, tiledims=[3, 2])
    assert "collapse(2)" in directives(case)[0]
    case.assert_runs_like_original()


def test_fixed_form_and_a_shared_end(source):
    text = """\
      PROGRAM WORK
      DIMENSION A(9,9)
      DO 10 J = 1, 9
      DO 10 I = 1, 9
      FIRSTLONGNAME = I
      SECONDLONGNAME = J
      THIRDLONGNAME = FIRSTLONGNAME + SECONDLONGNAME
   10 A(I,J) = THIRDLONGNAME
      PRINT *, A
      END
"""
    case = source(text, name="case.f")
    PARALLEL.apply(case.tree.walk(Loop)[1])
    case.assert_runs_like_original()


@pytest.mark.parametrize("kind", ["loop", "teamsloop", "teamsdistributeparalleldo", "paralleldo"])
def test_each_directive_runs_in_a_target_region(program, kind):
    case = program("do i = 1, n; t = b(i); a(i) = t; s = s + t; end do", local=LOCAL, **DATA)
    directive = OMPLoopTrans(omp_directive=kind).apply(outer_loops(case)[0], **REDUCE)
    OMPTargetTrans().apply(directive)
    assert directives(case)[0] == "target map(to: b) map(tofrom: a, s)"
    case.assert_runs_like_original()


def test_a_critical_reduction_needs_no_clause(program):
    case = program("do i = 1, n; m = m + i; end do", **DATA)
    OMPCriticalTrans().apply(case.routine().walk(Assignment)[0])
    PARALLEL.apply(outer_loops(case)[0])
    assert "reduction" not in case.output()
    case.assert_runs_like_original(99)


@pytest.mark.parametrize("kind", ["paralleldo", "do"])
def test_a_reproducible_sum_is_the_same_for_any_threads(program, tmp_path, kind):
    body = "do i = 99999*n, 3, -2; s = s + 1d0/i; m = m + 1; end do"
    case = program(body, real="s", integer="m")
    directive = OMPLoopTrans(kind, "dynamic").apply(outer_loops(case)[0], reprod=True, **REDUCE)
    if kind == "do":
        OMPParallelTrans().apply(directive)
    text = case.output()
    assert case.output() == text
    runs = [
        run_fortran(tmp_path, {"case.f90": variant}, stdin="3\n")
        for variant in (text, text.replace("default(shared)", "num_threads(2)"), case.source)
    ]
    assert runs[0] == runs[1]
    assert [*map(float, runs[0].split())] == pytest.approx([*map(float, runs[2].split())], 1e-12)
    case.assert_runs_like_original(0)


def test_bit_for_bit_results_rule_out_regrouping(program):
    case = program("do i = 1, n; s = s + a(i); end do", **DATA)
    with using_config(replace(current_config(), reproducible=True)):
        assert refusal(case, PARALLEL, outer_loops(case)[0], **REDUCE) == "regrouped-reduction"


@pytest.mark.parametrize("opening", ["", "!$ if (n > 1) then"])
def test_conditional_lines_still_compile_once_openmp_is_on(program, tmp_path, opening):
    case = program(f"do i = 1, n; a(i) = i; end do\n{opening}\nm = 5\n!$ end if", **DATA)
    PARALLEL.apply(outer_loops(case)[0])
    assert ("stray" in case.output()) != bool(opening)
    serial = run_fortran(tmp_path, {"a.f90": case.source}, flags=["-fno-openmp"], stdin="7\n")
    assert run_fortran(tmp_path, {"a.f90": case.output()}, stdin="7\n") == serial


def test_an_outer_parallel_loop_cannot_share_partial_sums(program):
    body = "do j = 1, n; t = 0; do i = 1, n; t = t + c(i, j); end do; a(j) = t; end do"
    case = program(body, local=LOCAL, **DATA)
    outer, inner = case.routine().walk(Loop)
    PARALLEL.apply(outer)
    assert refusal(case, PARALLEL, inner, reprod=True, **REDUCE) == "irreproducible"


@pytest.mark.parametrize(
    ("call", "extent", "is_parallel"),
    [
        ("c(1, j), n", "m", True),
        ("c(2, j), n - 1", "m", True),
        ("c(2, j), n", "m", False),
        ("c(1, j), 2*n", "*", False),
        ("c(1, j), 2*n", "1", False),
        ("a(j), 2", "m", False),
        ("a(2*j - 1), 2", "m", True),
    ],
)
def test_an_element_passed_for_a_vector(program, call, extent, is_parallel):
    scale = f"subroutine scale(x, m)\ninteger :: m, i\nreal(8) :: x({extent})\n"
    scale += "do i = 1, m; x(i) = 2*x(i); end do\nend subroutine"
    case = program(f"do j = 1, n/2; call scale({call}); end do", contains=scale, **DATA)
    loop = case.routine().walk(Loop)[0]
    if is_parallel:
        PARALLEL.apply(loop)
        case.assert_runs_like_original()
    else:
        with pytest.raises(TransformationError, match="carried-dependence"):
            PARALLEL.apply(loop)


def test_an_array_of_deferred_length_stays_out_of_a_region(program):
    body = "z = ['ab', 'cd']\ndo i = 1, 2; if (z(i) == 'cd') a(i) = 0; end do"
    case = program(body, local="character(len=:), allocatable :: z(:)", **DATA)
    with pytest.raises(TransformationError, match="deferred-length"):
        PARALLEL.apply(case.routine().walk(Loop)[0])


OPTIONAL = """subroutine inner(n, a, s)
  integer :: n, i
  real(8) :: a(n)
  real(8), optional :: s
  {}
end subroutine"""


@pytest.mark.parametrize(
    "loop",
    ["do i = 1, n; if (present(s)) s = s + a(i); end do", "do i = 1, n; s = i; a(i) = s; end do"],
)
def test_no_clause_uses_an_argument_that_may_be_absent(program, loop):
    calls = "call inner(n, a); call inner(n, a, s)"
    case = program(calls, real="a(n), s", contains=OPTIONAL.format(loop))
    (target,) = case.routine("inner").walk(Loop)
    options = {"enable_reductions": True}
    assert refusal(case, OMPParallelLoopTrans(), target, **options) == "optional-argument"

    guarded = f"if (n > 0 .and. (present(s))) then; {loop}; end if"
    case = program(calls, real="a(n), s", contains=OPTIONAL.format(guarded))
    OMPParallelLoopTrans().apply(case.routine("inner").walk(Loop)[0], **options)
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    "body",
    [
        "a(i) = merge(1, 2, allocated(z%w)); z%w = [1d0]",
        "a(i) = size(z%w); z = bag(b(1:i))",
        "z%w(:) = 1; a(i) = sum(z%w); z%w = b(1:i)",
        "a(i) = merge(1, 2, allocated(y)); y = point(1)",
    ],
)
def test_a_structure_whose_allocation_carries_over_is_not_private(program, body):
    module = """type bag; real(8), allocatable :: w(:); end type
      type point; real(8) :: x; end type"""
    local = "type(bag) :: z\ntype(point), allocatable :: y"
    case = program(f"do i = 1, n; {body}; end do", real="a(n), b(n)", local=local, module=module)
    assert refusal(case, OMPParallelLoopTrans(), outer_loops(case)[0]) == "carried-dependence"


@pytest.mark.parametrize(
    ("local", "is_fixed"),
    [("real(8) :: v(i)", False), ("real(8) :: v(2,k)", False), ("real(8) :: v(n,2)", True)],
)
def test_threads_share_no_bounds_that_vary(program, local, is_fixed):
    body = f"do i = 1, n; k = i + 1; block; {local}; v = i; a(i) = sum(v); end block; end do"
    case = program(body, real="a(n)")
    if is_fixed:
        OMPParallelLoopTrans().apply(outer_loops(case)[0])
        case.assert_runs_like_original()
    else:
        assert refusal(case, OMPParallelLoopTrans(), outer_loops(case)[0]) == "varying-size"
