"""RemoveAssociateTrans."""

import pytest

from psytrans.psyir import Associate, Loop
from psytrans.scheduling import schedule_fused
from psytrans.transformations import RemoveAssociateTrans

MODULE = """
type cell; real(8) :: x, y; end type
type state
  real(8), allocatable :: u(:), levels(:,:)
  real(8), pointer :: p(:)
  type(cell) :: cells(3)
  character(:), allocatable :: title
  integer :: last
end type
"""
AROUND = """
allocate(z%u(0:n), z%levels(-1:n,2), z%p(n))
z%u = 1; z%levels = 2; z%p = 3; z%cells = cell(4, 5); z%last = n; z%title = 'abc'; k = 2
{}
print *, z%u, z%levels, z%p, z%cells, z%title, lbound(z%u)
"""
SHOW = """
subroutine show(x)
  real(8) :: x(:)
  print *, x
end subroutine
"""


@pytest.fixture
def associating(program):
    def make(names, body):
        text = AROUND.format(f"outer: associate ({names})\n{body}\nend associate outer")
        local = "type(state) :: z\nreal(8), allocatable :: copy(:)"
        return program(text, real="a(n), s", module=MODULE, local=local, contains=SHOW)

    return make


@pytest.mark.parametrize(
    ("names", "body"),
    [
        ("u => z%u, m => z%last", "do i = 1, m; u(i) = u(i-1) + a(i); end do; m = 0"),
        ("u => z%u", "u = u(n:0:-1) + 1; copy = u; print *, lbound(copy), lbound(u), u(0)"),
        ("v => z%levels(:,k)", "do i = 1, n; v(i) = v(i+2) + i; end do; call show(v)"),
        ("v => z%levels(n:0:-1,k)", "v(1) = 7; copy = v; print *, lbound(copy), ubound(v), v(1)"),
        ("x => z%cells%x, c => z%cells(k)", "x(2) = 9; c%y = x(2) + c%x; x = x + 1"),
        ("t => s/3, m => k + 1", "s = 1; k = 1; a = t*a + m; print *, t"),
        ("t => (s), p => z%p", "s = 2; p = t"),
        ("u => z%u", "associate (w => u(1:), k => 1); w = w + k; end associate"),
    ],
)
def test_the_names_give_way_to_what_they_stand_for(associating, runs_alike, names, body):
    case = associating(names, body)
    for construct in reversed(case.tree.walk(Associate)):
        RemoveAssociateTrans().apply(construct)
    assert "associate" not in case.output()
    runs_alike(case, sizes=(1, 6))


@pytest.mark.parametrize(
    ("names", "body", "code"),
    [
        ("v => z%levels(:,k)", "k = 1; v = 0", "not-invariant"),
        ("p => z%p", "allocate(z%p(n)); p = 0", "moving-selector"),
        ("t => z%title", "t = 'x'", "wrong-target"),
        ("w => 2*a", "a = w", "wrong-target"),
        ("w => a([1, 1])", "s = w(1)", "wrong-target"),
        ("u => z%u", "if (n > 1) exit outer\nu = 0", "jump-out"),
        ("c => z%cells(k)", "forall (k = 1:n) a(k) = c%x", "counter-conflict"),
        ("m => j", "do m = 1, n; a(m) = 0; end do", "counter-conflict"),
        ("u => z%u", "block; integer :: z; z = 1; u = z; end block", "invalid-edit"),
        ("u => z%u, z => a", "u(1:) = z", "invalid-edit"),
        (
            "u => z%u",
            "!$omp parallel workshare shared(u)\nu = 0\n!$omp end parallel workshare",
            "user-directive",
        ),
    ],
)
def test_a_name_that_would_mean_something_else_is_kept(associating, refusal, names, body, code):
    case = associating(names, body)
    assert refusal(case, RemoveAssociateTrans, case.tree.walk(Associate)[0]) == code


def test_nests_in_an_associate_are_fused(program, runs_alike):
    body = """
    associate (x => a, m => n, c => s/4)
      do i = 1, m; t(i) = c*x(i); end do
      do i = 1, m; b(i) = b(i) + t(i); end do
    end associate
    """
    case = program(body, real="a(n), b(n), s", local="real(8) :: t(n)")
    schedule_fused(case.routine())
    assert not case.routine().walk(Associate)
    assert "t(n)" not in case.output()
    assert len(case.routine().walk(Loop)) <= 3
    runs_alike(case)
