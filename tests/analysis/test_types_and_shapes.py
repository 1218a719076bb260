"""Kinds, ranks, shapes and constant values, each against what gfortran says."""

import pytest
from support import run_fortran

from psytrans.analysis import numeric_of, value_of
from psytrans.analysis.shapes import shape_of
from psytrans.fortran import parse_expression
from psytrans.psyir import Assignment, Associate

DECLARATIONS = """
    integer, parameter :: wp = selected_real_kind(12), n = 4, table(0:2) = [5, -7, 9]
    integer(2), parameter :: small = 3
    real(wp), parameter :: third = 1.0/3
    integer, parameter :: grid(2,2) = reshape([(i*i, i = 1, 4)], [2, 2])
    real :: a(n, 0:2) = 1
    real(wp) :: x(-1:n) = 1
    complex(wp) :: z = 1
    integer(8) :: big(3) = 1
    logical(1) :: flags(n, 3) = .true.
"""

TYPED = """
    a*x(1); a**big(1); small + small; small*2; z*a; abs(z); real(z); real(big); real(a, wp)
    aimag(z); cmplx(x, x); cmplx(a, kind=wp); (1, 2d0); dble(a); int(x, 2); nint(a); aint(a, 8)
    sign(x, x); a > 0; .not. flags; flags .and. a > 0; merge(a, 0., flags)
    mod(big, 2_8); dprod(a, a)
    sum(a); sum(a, 1); sum(a, flags); sum(x, 1); maxval(a, 2, flags); count(flags, 1, 8)
    any(flags, 2); maxloc(a); maxloc(a, 1); maxloc(x, 1, kind=2); findloc(a, 1., flags); norm2(a, 2)
    matmul(a, big); matmul(x(1:4), a); matmul(transpose(a), a); dot_product(big, a(1, :))
    x(::2); x(n:0:-3); x(3:1); a(2:, 1); a(big, :); transpose(a); spread(x, 1, n); spread(z, 1, 2)
    reshape(a, [2, 6]); reshape(a, shape(flags)); cshift(a, 1, 2); eoshift(x, 1); shape(a)
    lbound(a); lbound(x, 1)
    size(a, kind=8); [x, x(2:), 1d0]; [(big, i = 1, n, 2)]; huge(small); unpack(x, a > 9, 0d0)
"""

CONSTANTS = """
    -7/2; 7/(-2); mod(-7, 2); modulo(-7, 2); modulo(7, -2); 2**(-1); (-1)**(-3); (-2)**3; -2**2
    third; 1/3.0_wp; 0.1 + 0.2; 0.1d0*3; 16777217*1.0; 2.0**(-2); 2**0.5; sqrt(2.0); real(third)
    nint(-2.5); nint(0.49999997); int(-2.7); floor(-2.1); ceiling(-2.9); anint(2.5); sign(3, -0)
    mod(-5.5, 2.0); modulo(-5.5, 2.0); dim(2, 5); max(1, 7, 3); min(2.0, -1.0); abs((3.0, 4.0))
    ishft(-1, -1); ishft(small, 14); iand(-2, 7); not(small); ibits(-1, 2, 3); leadz(small)
    trailz(0); popcnt(-1)
    huge(1); huge(1.0); tiny(1d0); epsilon(third); digits(1.0); kind(third); bit_size(small)
    table(1); grid(2, 2); size(grid); lbound(table, 1); ubound(x, 1); size(a, 2); merge(1, 2, n > 3)
    selected_int_kind(10); selected_real_kind(r=40); exponent(10.0); fraction(10.0); scale(1.5, 3)
"""


def analysed(source, listing, shown):
    """Each expression in the tree, and the numbers that gfortran prints of it."""
    texts = [text.strip() for line in listing.strip().splitlines() for text in line.split(";")]
    blocks = "".join(
        f"associate (e => {text})\nprint *, {shown.format(text)}\nend associate\n" for text in texts
    )
    case = source(f"program main\n{DECLARATIONS}{blocks}end program\n")
    lines = run_fortran(case.folder, {case.name: case.source}).splitlines()
    nodes = [block.associations[0].selector for block in case.tree.walk(Associate)]
    return zip(nodes, (line.split() for line in lines), strict=True)


def test_kinds_and_shapes_are_gfortrans(source):
    for node, printed in analysed(source, TYPED, "kind({}), shape(e)"):
        extents = [max(0, value_of(extent)) for extent in shape_of(node)]
        assert [numeric_of(node).kind, *extents] == list(map(int, printed)), node.debug_string()
        assert node.datatype.rank == len(extents)


def test_constants_are_gfortrans(source):
    for node, (printed,) in analysed(source, CONSTANTS, "dble(e)"):
        assert value_of(node) == float(printed), node.debug_string()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = 0", "n"),
        ("n = 0; a = 0", "size(a, 1)"),
        ("block; integer :: n; a = 0; end block", "size(a, 1)"),
    ],
)
def test_a_declared_bound_is_used_only_while_it_holds(source, body, expected):
    case = source(f"subroutine work(n, a)\ninteger :: n, a(n)\n{body}\nend subroutine\n")
    (extent,) = shape_of(case.tree.walk(Assignment)[-1].lhs)
    assert extent == parse_expression(expected, case.routine().symbol_table)


def test_a_bound_that_may_be_a_macro_is_not_trusted(source):
    case = source("subroutine work(a)\nreal :: a(HALO(1))\na(:,:) = 0\na = 1\nend subroutine\n")
    section, whole = (node.lhs for node in case.tree.walk(Assignment))
    assert shape_of(section)[1].debug_string().strip() == "ubound(a, 2) - lbound(a, 2) + 1"
    assert shape_of(whole) is None
