"""Code on which fusion must either keep the results or refuse."""

import pytest

import psytrans
from psytrans.analysis import parallelism_of
from psytrans.psyir import ArrayReference, Assignment, Loop, integer
from psytrans.scheduling import schedule_fused, schedule_openmp
from psytrans.transformations import (
    FuseNestsTrans,
    LoopSinkTrans,
    PropagateSizeTrans,
    SinkFillTrans,
)

GRID = "a(3,0:n+1), b(3,0:n+1), s"
WORK = "real(8) :: t(3,0:n+1), x\n"


def nest(bounds, statement):
    return f"do j = {bounds}\n  do i = 1, 3\n    {statement}\n  end do\nend do\n"


PRODUCER = nest("0, n+1", "t(i,j) = 2*a(i,j)")
CONSUMER = nest("1, n", "a(i,j) = t(i,j-1) - t(i,j+1)")

HAZARDS = {
    "term beside a reduction": {
        "body": PRODUCER + "do k = 1, 3\n s = s + 1\n do j = 1, n; s = s + t(k,j); end do\nend do"
    },
    "array private in one loop only": {
        "body": PRODUCER
        + """do k = 1, 3
          do j = 1, n; w = a(k,j); b(k,j) = w(1) + w(2) + t(k,j); end do
          do j = 0, n+1; w(j) = j + k; end do
          do j = 1, n; a(k,j) = w(j+1); end do
        end do""",
        "local": "real(8) :: w(0:n+1)",
    },
    "size set between the stages": {
        "body": "k = 3\nallocate(u(k,0:n+1))\n"
        + PRODUCER
        + "k = 1\n"
        + nest("0, n+1", "u(i,j) = t(i,j) + 1")
        + nest("1, n", "a(i,j) = u(i,j-1) + u(i,j+1)"),
        "local": "real(8), allocatable :: u(:,:)",
    },
    "row behind a null pointer": {
        "body": "p => null()\n" + PRODUCER + "if (associated(p)) t(1,p) = 0\n" + CONSUMER,
        "local": "integer, pointer :: p",
    },
    "row that marks there is none": {
        "body": "k = huge(k)\n" + PRODUCER + "if (k <= n) t(1,k) = 0\n" + CONSUMER
    },
    "bound in an unallocated structure": {
        "body": PRODUCER + "do k = 1, -n; do j = 1, d%m; b(k,j) = t(k,j); end do; end do",
        "module": "type sizes; integer :: m; end type",
        "local": "type(sizes), allocatable :: d",
    },
    "call that is passed two rows": {
        "body": PRODUCER + nest("0, n+1", "b(i,j) = j") + "call put(b(1,9), t(1,3))\n" + CONSUMER,
        "contains": "recursive subroutine put(x, y); real(8) :: x, y; y = x; end subroutine",
    },
    "pointers in an array": {
        "body": """allocate(d(1)%p(0:n+1)); d(1)%p = 0; d(2)%p(0:) => d(1)%p(1:)
        do j = 1, n; d(1)%p(j) = a(1,j); end do
        do j = 1, n; a(1,j) = d(2)%p(j); end do""",
        "module": "type box; real(8), pointer :: p(:); end type",
        "local": "type(box) :: d(2)",
    },
    "labelled loops": {
        "body": """do 10 j = 0, n+1
        do 10 i = 1, 3
        10 t(i,j) = 2*a(i,j)
        do 30 j = 1, n
        do 20 i = 1, 3
        a(i,j) = t(i,j-1) - t(i,j+1)
        20 continue
        30 continue
        b = b + 1"""
    },
    "named loops and an else-if": {
        "body": PRODUCER
        + """if (n < 0) then
          do j = 1, n; t(1,j) = 0; end do
        else if (s < 100) then
          t(2,1) = 7
        end if
        rows: do j = 1, n
          if (j == 5) cycle rows
          a(:,j) = t(:,j-1) + t(:,j+1)
        end do rows"""
    },
    "exit from an if that ends with cycle": {
        "body": """do j = 1, n
          check: if (a(1,j) > 0) then
            if (a(2,j) > 0) exit check
            cycle
          end if check
          b(1,j) = 77
        end do"""
    },
    "names that fusion would use": {
        "body": "row = 1; tile = 2; max = 3; modulo = 4; slot = 5\n"
        + PRODUCER
        + CONSUMER
        + "s = row + tile + max + modulo + slot",
        "local": "integer :: row, tile, max, modulo, slot",
    },
    "section of one row": {
        "body": PRODUCER + "do j = 1, n; a(:,j) = sum(t(:,j+1:j+1), 2) + t(:,j-1); end do"
    },
    "size that has a value only under a test": {
        "body": "k = huge(k)\nif (n < 0) k = 3\ndo m = 1, 2\nif (n < 0) then\n"
        + "allocate(u(k,k,0:n+1))\n"
        + nest("0, n+1", "u(i,1,j) = a(i,j)")
        + nest("1, n", "a(i,j) = u(i,1,j-1) + u(i,1,j+1)")
        + "deallocate(u)\nend if\nend do",
        "local": "real(8), allocatable :: u(:,:,:)\ninteger :: m",
    },
    "size passed to a dummy that could change it": {
        "body": "do m = 1, 2\nk = n - 1\ncall peek(k, s)\ndo j = 1, k; a(1,j) = s; end do\nend do",
        "local": "integer :: m",
        "contains": "subroutine peek(k, s)\ninteger, intent(inout) :: k\nreal(8) :: s\ns = k\nend",
    },
    "size hidden by an index": {
        "body": "m = 2\ndo i = 1, 2\nk = m + 1\ndo j = 1, k; b(:,j) = [(k + m, m = 1, 3)]; end do\n"
        + "end do",
        "local": "integer :: m",
    },
    "size in a directive": {
        "body": "do i = 1, 2\nk = n - 1\ndo j = 1, k; a(i,j) = 1; end do\n" + "!$ s = s + k\nend do"
    },
    "long bounds": {
        "body": "m = n\n" + PRODUCER + nest("1, m", "a(i,j) = t(i,j-1) - t(i,j+1)"),
        "local": "integer(8) :: m",
    },
    "components": {
        "body": "allocate(d%u(3,0:n+1))\n"
        + nest("0, n+1", "d%u(i,j) = a(i,j)")
        + nest("1, n", "a(i,j) = d%u(i,j-1) + d%u(i,j+1)"),
        "module": "type box; real(8), allocatable :: u(:,:); end type",
        "local": "type(box) :: d",
    },
}


def make(program, body, local="", **more):
    return program(body, real=GRID, local=WORK + local, **more)


def loops_of(case):
    return [node for node in case.routine() if isinstance(node, Loop)]


@pytest.mark.parametrize("hazard", HAZARDS)
@pytest.mark.parametrize("schedule", [schedule_fused, schedule_openmp])
def test_a_schedule_keeps_the_results(program, schedule, hazard):
    case = make(program, **HAZARDS[hazard])
    schedule(case.routine())
    case.assert_runs_like_original(n=40)


@pytest.mark.parametrize(
    ("hazard", "code"),
    [
        ("term beside a reduction", "not-along-axis"),
        ("array private in one loop only", "shared-value"),
        ("bound in an unallocated structure", "not-invariant"),
    ],
)
def test_refusals(program, refusal, hazard, code):
    case = make(program, **HAZARDS[hazard])
    nests = loops_of(case)
    assert refusal(case, FuseNestsTrans, nests, nests[0], regroup=True) == code


def test_seams_reorder_a_reduction_only_if_allowed(program, refusal):
    case = make(program, PRODUCER + nest("1, n", "s = s + t(i,j-1)*t(i,j+1)"))
    nests = loops_of(case)
    assert refusal(case, FuseNestsTrans, nests, nests[0], parallel=True) == "regrouping"


def test_the_comments_of_a_loop_that_disappears_stay(program):
    copy = nest("0, n+1", "b(i,j) = t(i,j)")
    case = make(program, f"! double\n{PRODUCER}! copy\n{copy}")
    FuseNestsTrans().apply(loops_of(case), loops_of(case)[0])
    assert "! double\n" in case.output()
    assert "! copy\n" in case.output()


def tiles_with_a_call(program):
    body = "do j = 0, n+1; call put(b, j); end do\n" + nest("1, n", "a(i,j) = b(i,j-1) + b(i,j+1)")
    callee = "subroutine put(b, j)\ninteger :: j\nreal(8) :: b(:,0:)\nb(1,j) = j\nend subroutine"
    case = make(program, body, contains=callee)
    tiles, _ = FuseNestsTrans(parallel=True).apply(loops_of(case), loops_of(case)[0])
    assert parallelism_of(tiles).obstacles == []
    return case, tiles


def test_a_proof_lapses_when_a_callee_picks_other_elements(program):
    case, tiles = tiles_with_a_call(program)
    case.routine("put").walk(ArrayReference)[0].indices[1].replace_with(integer(1))
    assert parallelism_of(tiles).obstacles


def test_a_proof_lapses_when_a_private_array_is_renamed(program):
    case = make(program, PRODUCER + nest("0, n+1", "b(i,j) = t(i,j) + t(1,j)"))
    (tiles,) = FuseNestsTrans().apply(loops_of(case), loops_of(case)[0])
    table = case.routine().symbol_table
    table.rename_symbol(table.lookup("t_rows"), "strip")
    assert "strip" in [symbol.name for symbol in parallelism_of(tiles).private]


def test_fixed_form_can_be_fused_twice(source):
    lines = [
        "      PROGRAM MAIN",
        "      DIMENSION A(20,40), T(20,40), U(20,40)",
        "      ROW = 0.5",
        "      DO 10 J = 1, 40",
        "      DO 10 I = 1, 20",
        "   10 A(I,J) = MOD(I*J, 7)",
        "      DO 20 J = 1, 40",
        "      DO 20 I = 1, 20",
        "      T(I,J) = 2*A(I,J)",
        "   20 CONTINUE",
        "      DO 30 J = 2, 39",
        "      DO 30 I = 1, 20",
        "   30 U(I,J) = T(I,J-1) + T(I,J+1)",
        "      PRINT *, U(3,2:39), ROW",
        "      END\n",
    ]
    case = source("\n".join(lines), "case.f")
    schedule_fused(case.routine("main"), parallel=True)
    assert "fused from" in psytrans.write(case.tree)
    schedule_openmp(case.routine("main"))
    case.assert_runs_like_original()


def test_a_fill_stays_before_a_loop_whose_bounds_read_it(program, refusal):
    body = "m = 2\nw = m\ndo k = 1, w(1)\nw(2) = k\ns = s + sum(w)\nend do"
    case = make(program, body, local="integer :: m, w(3)")
    assert refusal(case, SinkFillTrans, *case.routine()[1:3]) == "statements-between"


def test_a_fill_of_a_component_stays_if_whole_elements_pass_between_trips(program, refusal):
    body = "do i = 1, 3; w(i)%m = 0; end do\ndo k = 1, 3\ns = s + w(1)%m\nw(1) = box(k)\nend do"
    case = make(program, body, "type(box) :: w(3)", module="type box; integer :: m; end type")
    assert refusal(case, SinkFillTrans, *loops_of(case)) == "live-out"


def test_a_loop_stays_outside_if_a_part_of_a_scalar_would_need_lanes(program, refusal):
    body = "do i = 1, 3\nz = a(i,1)\ndo j = 1, n; b(i,j) = z%re + z%im; end do\nend do"
    case = make(program, body, "complex(8) :: z")
    assert refusal(case, LoopSinkTrans, loops_of(case)[0]) == "not-distributable"


def test_a_size_that_a_directive_names_stays(program, refusal):
    body = "k = n + 1\n!$omp parallel num_threads(k)\n!$omp end parallel\nx = 1\ns = k"
    case = make(program, body)
    assert refusal(case, PropagateSizeTrans, case.routine().walk(Assignment)[0]) == "not-local"


def test_tiles_that_write_a_component_are_independent(program):
    case = make(program, **HAZARDS["components"])
    tiles, _ = FuseNestsTrans(parallel=True).apply(loops_of(case), loops_of(case)[0])
    assert parallelism_of(tiles).obstacles == []
