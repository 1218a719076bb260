import pytest

from psytrans.analysis import is_live_after, parallelism_of
from psytrans.psyir import Assignment, Loop

ARRAYS = {"real": "a(n), b(n), c(n,n), s", "integer": "p(n), m", "logical": "flag"}
LOCALS = "real(8) :: t, w(n), v(0:n)"
CALLEES = """
subroutine point(i, n, x, y)
  integer :: i, n
  real(8) :: x(n), y(0:n-1)
  x(i) = y(i-1)
end subroutine
subroutine column(x)
  real(8) :: x(:)
  x(2:) = x(1)
end subroutine
subroutine twice(x, y)
  real(8) :: x, y
  y = 2*x
end subroutine
subroutine following(x)
  real(8) :: x(2)
  x(2) = x(1)
end subroutine
real(8) function counted(x)
  real(8) :: x
  calls = calls + 1
  counted = x
end function
"""


@pytest.fixture
def verdict(program):
    def analyse(body, local=""):
        case = program(
            body, **ARRAYS, local=f"{LOCALS}\n{local}", module="integer :: calls", contains=CALLEES
        )
        return parallelism_of(case.routine().walk(Loop)[0])

    return analyse


def names(symbols):
    return sorted(symbol.name for symbol in symbols)


@pytest.mark.parametrize(
    "body",
    [
        "a(i) = a(i) + b(n+1-i)",
        "a(2*i) = a(2*i-1)",
        "a(i) = a(i+n)",
        "k = i + 1; a(k) = a(k) + 1",
        "c(:,i) = c(n:1:-1,i)",
        "c(p(i),i) = 0",
        "if (i == 1) a(1) = 0",
        "if (mod(i, 2) == 0) a(i) = a(i-1)",
        "if (a(i) > 0) cycle; a(i) = 1",
        "if (a(i) > 0) go to 10; a(i) = 1; 10 continue",
        "do j = 1, m; a(j + (i-1)*m) = 0; end do",
        "do j = i+1, n; c(j,i) = c(i,j); end do",
        "a(i) = size(a)",
        "call point(i, n, a, b)",
        "call column(c(:,i))",
        "call twice(a(i), b(i))",
    ],
)
def test_independent_iterations(verdict, body):
    assert verdict(f"do i = 1, n; {body}; end do").obstacles == []


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("a(i) = a(i-1)", "carried-dependence"),
        ("a(i/2) = b(i)", "carried-dependence"),
        ("a((i/2)*2) = b(i)", "carried-dependence"),
        ("a(p(i)) = b(i)", "carried-dependence"),
        ("a(i) = a(i+m)", "carried-dependence"),
        ("a(i*m) = b(i)", "carried-dependence"),
        ("if (a(i) > 0) t = a(i); b(i) = t", "carried-dependence"),
        ("if (a(i) > 0) s = a(i)", "carried-dependence"),
        ("do j = 1, m+1; a(j + (i-1)*m) = 0; end do", "carried-dependence"),
        ("k = i; if (flag) k = 1; a(k) = i", "carried-dependence"),
        ("print *, i", "carried-dependence"),
        ("a(i) = counted(b(i))", "carried-dependence"),
        ("call point(i+1, n, a, a(2:))", "carried-dependence"),
        ("call following(a(i))", "carried-dependence"),
        ("call elsewhere(a(i))", "carried-dependence"),
        ("m = m + 0.5*i", "carried-dependence"),
        ("s = s + a(i); b(i) = s", "carried-dependence"),
        ("s = a(i) - s", "carried-dependence"),
        ("w(1) = a(i); b(i) = w(2); w(2) = 0", "carried-dependence"),
        ("if (a(i) > 0) exit", "jump-out"),
        ("if (a(i) > 0) return", "jump-out"),
    ],
)
def test_dependent_iterations(verdict, body, code):
    assert verdict(f"do i = 1, n; {body}; end do").obstacles[0].code == code


def test_an_obstacle_names_both_accesses(verdict):
    (obstacle,) = verdict("do i = 2, n\na(i) = a(i-1)\nend do").obstacles
    assert "write of a(i)" in obstacle.reason
    assert "read of a(i-1)" in obstacle.reason.replace(" - ", "-")
    assert obstacle.proven


@pytest.mark.parametrize(
    ("local", "is_parallel"),
    [
        ("real(8), pointer :: x(:), y(:)", False),
        ("real(8), pointer :: x(:); real(8), target :: y(9)", False),
        ("real(8), pointer :: x(:); real(8) :: y(9)", True),
        ("real(8), pointer :: x(:); real(4), target :: y(9)", True),
        ("real(8) :: x(9), y(9); equivalence (x(2), y)", False),
        ("real(8) :: x(9), y(9); common /both/ x, y", True),
    ],
)
def test_aliases(verdict, local, is_parallel):
    assert (not verdict("do i = 1, 8; x(i) = y(i); end do", local).obstacles) is is_parallel


@pytest.mark.parametrize(
    ("body", "private"),
    [
        ("t = a(i); b(i) = t", ["t"]),
        ("call twice(a(i), t); b(i) = t", ["t"]),
        ("if (flag) then; t = 1; else; t = 2; end if; b(i) = t", ["t"]),
        ("w = a(i); b(i) = sum(w)", ["w"]),
        ("do j = 1, n; w(j) = c(j,i); end do; c(:,i) = w(n:1:-1)", ["j", "w"]),
        ("v(0) = 0; do j = 1, n; v(j) = v(j-1) + c(j,i); end do; b(i) = v(n)", ["j", "v"]),
        ("v(0) = 0; do j = 1, n; v(j) = v(j-1); c(j,i) = v(j); end do", ["j", "v"]),
        (
            "do j = 1, n; if (a(j) > i) then; w(j) = 1; else; w(j) = 2; end if; end do; c(:,i) = w",
            ["j", "w"],
        ),
        ("do j = 1, n; if (a(j) > i) w(j) = 1; end do; c(:,i) = w", None),
    ],
)
def test_privatisation(verdict, body, private):
    found = verdict(f"do i = 1, n; {body}; end do")
    assert (None if found.obstacles else names(found.private)) == private


def test_values_read_afterwards_are_live_out(verdict):
    found = verdict("do i = 1, n; t = a(i); s = t; end do; m = i")
    assert (found.obstacles, names(found.live_out)) == ([], ["i", "s"])


@pytest.mark.parametrize(
    ("body", "operator"),
    [
        ("s = a(i) + s - b(i)", "ADD"),
        ("s = max(a(i), s, b(i))", "MAX"),
        ("if (s > a(i)) s = a(i)", "MIN"),
        ("flag = flag .or. a(i) > 0", "OR"),
        ("b(p(i)) = b(p(i)) + a(i)", "ADD"),
    ],
)
def test_reductions(verdict, body, operator):
    found = verdict(f"do i = 1, n; {body}; end do")
    assert (found.obstacles, [r.operator.name for r in found.reductions]) == ([], [operator])


@pytest.mark.parametrize(
    ("body", "is_live"),
    [
        ("t = 1; t = 2; s = t", False),
        ("t = 1; if (flag) t = 2; s = t", True),
        ("t = 1; do i = 1, n; t = 2; end do; s = t", True),
        ("t = 1; if (flag) go to 10; t = 2; 10 s = t", True),
        ("do i = 1, n; t = 1; if (flag) exit; t = 2; end do; s = t", True),
        ("do i = 1, n; if (i > 1) s = t; t = 1; end do", True),
        ("t = 1; call twice(s, t); s = t", False),
        ("t = 1; print *, t", True),
    ],
)
def test_liveness(program, body, is_live):
    routine = program(
        body, **ARRAYS, local=LOCALS, module="integer :: calls", contains=CALLEES
    ).routine()
    (statement,) = [
        n for n in routine.walk(Assignment) if n.debug_string().strip("; \n") == "t = 1"
    ]
    assert is_live_after(statement, routine.symbol_table.lookup("t")) is is_live


@pytest.mark.parametrize(
    ("local", "body"),
    [
        ("real(8) :: x(9)\npointer (at, x)", "x(i) = a(i) + 1"),
        ("character(:), allocatable :: word", "word(:) = 'x'; a(i) = len_trim(word)"),
    ],
)
def test_cray_pointees_and_deferred_lengths_are_never_independent(verdict, local, body):
    assert verdict(f"do i = 1, n; {body}; end do", local).obstacles


def test_a_target_dummy_may_be_a_target_of_its_host(source):
    case = source("""subroutine work
      real, target :: g(9)
      call both(g)
    contains
      subroutine both(x)
        real, target :: x(:), own(9)
        do i = 2, 9; x(i) = g(i-1); end do
        do i = 2, 9; x(i) = own(i-1); end do
      end subroutine
    end""")
    assert [bool(parallelism_of(loop).obstacles) for loop in case.tree.walk(Loop)] == [True, False]


@pytest.mark.parametrize(
    ("body", "is_parallel"),
    [
        ("do i = 1, size(a); c(i,1) = c(i + size(a),1); end do", True),
        ("do i = 1, size(a); c(i,1) = c(i + size(a) - 1,1); end do", False),
        ("do i = lbound(z, 1), ubound(z, 1); a(i) = a(ubound(z, 1) + 1); end do", True),
        ("do i = lbound(z, 1), ubound(z, 1); a(i) = a(size(z) + 1); end do", False),
        ("do i = 1, n; select case (p(i)); case (1); a(i) = 0; end select; end do", True),
        ("do i = 1, n; k = i; select case (m); case (1); k=1; end select; a(k)=i; end do", False),
    ],
)
def test_inquiries_and_cases_in_subscripts(verdict, body, is_parallel):
    assert (not verdict(body, "real(8), allocatable :: z(:)").obstacles) == is_parallel
