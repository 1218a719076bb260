"""Substituting temporaries into their readers, as loops and as array syntax."""

from itertools import pairwise

import pytest

from psytrans.psyir import Assignment, IfBlock, IntrinsicCall, Loop, Node
from psytrans.transformations import ComposeGathersTrans, FuseArrayExpressionsTrans

VARIABLES = {
    "real": "a(n,3), b(n,3), c(3,n), x(n), s",
    "integer": "p(n)",
    "local": "real(8) :: t(n,3), u(0:2,n), y(n)\nreal :: r(n,3)\ninteger :: q(n)",
}


def names_in(routine):
    return {symbol.name for node in routine.walk(Node) for symbol in node.symbols()}


def chain(length, link):
    """A routine in which each temporary is made from the one before."""
    names = ["a", *(f"t{at}" for at in range(length - 1)), "b"]
    body = [link.format(old=old, new=new) for old, new in pairwise(names)]
    local = [f"real(8) :: {name}(n, m)" for name in names[1:-1]]
    return f"""
        subroutine work(n, m, a, b)
          integer, intent(in) :: n, m
          real(8) :: a(n, m), b(n, m)
          {"; ".join(local[:1])}
          {chr(10).join(local[1:])}
          {chr(10).join(body)}
        end subroutine
        program main
          real(8) :: a(35), b(35)
          a = [(i, i = 1, 35)]
          call work(7, 5, a, b)
          print *, b
        end program
    """


@pytest.mark.parametrize(
    "link",
    [
        "{new} = reshape(transpose({old}), [n, m]) + 1",
        "{new} = max({old}, 3d0) - {old}/2",
        "{new} = cshift(eoshift({old}, 1), -1, 2)",
    ],
)
def test_a_chain_is_one_nest_that_grows_linearly(source, link):
    sizes = {}
    for length in (8, 16, 64):
        case = source(chain(length, link))
        (nest,) = FuseArrayExpressionsTrans(split_edges=False).apply(case.routine())
        sizes[length] = len(nest.walk(Node))
        assert not any(
            symbol.is_array for symbol in case.routine().symbol_table.automatic_datasymbols
        )
        if length == 16:
            case.assert_runs_like_original()
    assert sizes[16] < 2.3 * sizes[8]
    assert sizes[64] < 4.3 * sizes[16]


def test_a_chain_of_stencils_does_not_explode(source):
    sizes = []
    for length in (8, 32):
        case = source(chain(length, "{new} = cshift({old}, 1) - cshift({old}, -1, 2)"))
        FuseArrayExpressionsTrans().apply(case.routine())
        sizes.append(len(case.routine().walk(Node)))
    assert sizes[1] < 5 * sizes[0]
    case.assert_runs_like_original()


def test_a_reshape_and_its_inverse_vanish(source):
    link = "{new} = reshape(reshape({old}, [m, n]) + 1, [n, m])"
    case = source(chain(1, link))
    (nest,) = FuseArrayExpressionsTrans().apply(case.routine())
    assert [node.debug_string().strip() for node in nest.walk(Assignment)] == [
        "b(idx1,idx2) = a(idx1,idx2) + 1"
    ]


@pytest.mark.parametrize(
    ("body", "gone"),
    [
        ("u = transpose(a) + 1; c = u*u", "u"),
        ("u = c*2; x = u(1, :) + u(2, n:1:-1)", "u"),
        ("r = a/7; b = r*3", "r"),
        ("t = a*b; s = s + sum(t, t > 0)", "t"),
        ("t = a - 1; x = sum(t, 2); b = t", "t"),
        ("t = cshift(a, 1); a = a + t", "t"),
        ("t = a + sum(a); s = 4; a = t/s", "t"),
        ("t = a + 1; t = t*b; t = cshift(t, 1); b = t", "t"),
        ("q = [(n + 1 - i, i = 1, n)]; y = x + 1; p(q) = y", "q y"),
        ("y = x + 1; t = a + sum(y); b = t", "t y"),
        ("t = a + 1; where (t > 0) b = cshift(b, 1)", "t"),
        ("t = a + 1; where (t > 0) b = t", "t"),
        ("do k = 1, 3; t = eoshift(b, k); b = b + t; end do", "t"),
    ],
)
def test_a_temporary_is_computed_where_it_is_read(program, body, gone):
    case = program(body, **VARIABLES)
    FuseArrayExpressionsTrans().apply(case.routine())
    assert names_in(case.routine()).isdisjoint(gone.split())
    assert not any(name in case.routine().symbol_table for name in gone.split())
    case.assert_runs_like_original()


@pytest.mark.parametrize("level", [FuseArrayExpressionsTrans, ComposeGathersTrans])
@pytest.mark.parametrize(
    "body",
    [
        "t = a + 1; a = 0; b = t",
        "t = a*s; s = 2; b = t",
        "t = a + 1; b = t; print *, t",
        "t = a + 1; t(1, 1) = 0; b = t",
        "t = 0; do k = 1, 2; b = b + t; t = b + 1; a = t; end do",
        "t = a + 1; if (n > 9) go to 10; b = t\n10 a = a + t",
        "t = a + 1; where (b > 0); a = 0; b = t; end where",
        "t = a + 1; b = t + t(1, 1)",
    ],
)
def test_a_temporary_stays_if_its_value_is_needed(program, level, body):
    case = program(body, **VARIABLES)
    level().apply(case.routine())
    assert "t" in names_in(case.routine())
    case.assert_runs_like_original()


def test_an_allocated_temporary_loses_its_allocation(program):
    body = "allocate(w(n, 3), v(n)); w = a + 1; b = w; v(:) = 1; print *, v; deallocate(w)"
    case = program(body, real="a(n,3), b(n,3)", local="real(8), allocatable :: w(:,:), v(:)")
    FuseArrayExpressionsTrans().apply(case.routine())
    assert "w" not in case.routine().symbol_table
    assert [c.intrinsic.name for c in case.routine().walk(IntrinsicCall)] == ["ALLOCATE"]
    case.assert_runs_like_original()


def test_a_reader_may_reallocate_the_temporary_whose_shape_it_needs(source):
    case = source("""
        call inner()
        contains
          subroutine inner()
            integer, allocatable :: v(:), w(:)
            allocate(v(2), w(3))
            w = [1, 2, 3]
            v = 5
            v = [w, v]
            print *, v
          end subroutine
        end
    """)
    FuseArrayExpressionsTrans().apply(case.tree)
    case.assert_runs_like_original()


def test_fused_shifts_leave_a_clean_interior(program, runs_alike):
    body = "t = cshift(a, 1) - a; b = cshift(t, -1) + eoshift(t, 1, dim=2)"
    case = program(body, **VARIABLES)
    (nest,) = FuseArrayExpressionsTrans().apply(case.routine())
    interior = nest.walk(IfBlock)[0].if_body[1]
    assert not interior.walk((IfBlock, IntrinsicCall))
    runs_alike(case, sizes=(1, 2, 6))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("u = transpose(a); x = u(1, :)", "x = a(1:n,2)"),
        ("u = c + 1; x = u(2, n:1:-1)", "x = c(3,n:1:-1) + 1"),
        ("b = transpose(transpose(a) + 1)", "b = a(1:n,1:3) + 1"),
        ("b = reshape(reshape(a, [3, n]), [n, 3])", "b = a(1:n,1:3)"),
        ("c = reshape(reshape(a, [3*n]), [3, n])", "c = reshape(a, [3, n])"),
        ("t = cshift(a, 2); b = cshift(t, -1)", "b = cshift(a, 1)"),
        ("t = cshift(a, 2); b = cshift(t, -2)", "b = a(1:n,1:3)"),
        ("t = spread(x, 2, 3); c = transpose(t)", "c = spread(x(1:n), 1, 3)"),
        ("t = a - b; b = a - t", "b = a - (a - b)"),
        ("y = x(modulo(p, n) + 1); a(:, 1) = y(n:1:-1)", "a(:,1) = x(modulo(p(n:1:-1), n) + 1)"),
    ],
)
def test_gathers_compose_without_loops(program, body, expected):
    case = program(body, **VARIABLES)
    ComposeGathersTrans().apply(case.routine())
    assert not case.routine().walk(Loop)
    assert ["".join(node.debug_string().split()) for node in case.routine()] == [
        expected.replace(" ", "")
    ]
    case.assert_runs_like_original()


def test_a_component_of_every_element_does_not_stand_for_an_array_with_its_bounds(program):
    case = program(
        "p%x = 1\nt = p%x\nc = t\nm = lbound(c, 1)",
        integer="m",
        local="type(point) :: p(0:4)\nreal :: t(0:4)\nreal, allocatable :: c(:)",
        module="type point\n real :: x\nend type",
    )
    ComposeGathersTrans().apply(case.routine())
    case.assert_runs_like_original()
