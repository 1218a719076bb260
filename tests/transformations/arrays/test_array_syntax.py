"""Each statement is expanded completely, into parallel loops that give gfortran's results."""

import pytest

from psytrans.analysis import parallelism_of
from psytrans.psyir import (
    Assignment,
    Forall,
    IntrinsicCall,
    Loop,
    Where,
)
from psytrans.transformations import ArraySyntax2LoopsTrans

VARIABLES = {
    "real": "a(n), b(0:n-1), c(n,3), d(-1:1,n), e(n,3,2), f(n,n), s",
    "integer": "p(n), q2(n,3), at(3), m",
    "logical": "l(n), w(n,3), ok",
    "local": "real(8), allocatable :: v(:), u(:,:)\ncomplex(8) :: z(n)",
    "contains": """
        elemental real(8) function twice(x, y)
          real(8), intent(in) :: x
          real(8), intent(in), optional :: y
          twice = 2*x
          if (present(y)) twice = twice + y
        end function
        elemental subroutine swap(x, y)
          real(8), intent(inout) :: x, y
          real(8) :: t
          t = x; x = y; y = t
        end subroutine
        subroutine total(x, t)
          real(8) :: x(:), t
          t = x(size(x)/2 + 1)
        end subroutine
    """,
}

GROUPS = {
    "sections": """
        a = b + 1
        c(:, 2) = d(0, :)*s - c(:, 1)
        a(2:n) = a(1:n-1) + b(1:)
        a = a(n:1:-1)
        a(1:n:2) = b(n-1:0:-2)
        a(1:n/2) = a(n-n/2+1:n)
        c = twice(y=e(:, :, 1), x=c)
        p = a/2
        if (n > 0) a = a - a(1)
        if (n > 1) p(1:abs(mod(p(1), n))) = 5
        if (n > 0) a = b(modulo(p, n))
        if (n > 0) c(:, [3, 1]) = c(modulo(p, n) + 1, 1:2)
        call swap(a, c(:, 3))
        if (n > 0) call total(a + b, s)
    """,
    "gathers": """
        d = transpose(c)
        f = transpose(f)
        c = reshape(d, [n, 3]) + spread(a, 2, 3)
        e = reshape(e, shape(e), order=[3, 1, 2])
        e = reshape(a, [n, 3, 2], pad=[1d0, 2d0])
        d = reshape(reshape(d, [n, 3]), [3, n])
        a = cshift(a, 2) - cshift(b, -m)
        if (n > 0) c = cshift(e(:, :, 1), at, 1) + eoshift(c, -1, dim=2)
        if (n > 0) c = eoshift(c, p, a, 2) + cshift(cshift(c, 1, 1), -1, 2)
        l = eoshift(l, 1) .neqv. eoshift(l, -9)
        a = merge(eoshift(b, 1), cshift(b, 1), l)
        at = [n, 3, 2]; e = reshape(e(n:1:-1, :, :), at)
        at = [m, at(1), 7]
        a = a + [(i*i, i = 1, n)]
        d = reshape([a, b, (s*i, i = n, 1, -1)], [3, n])
        c = reshape([((i + 10*j, i = 1, n), j = 1, 3)], [n, 3])
        at = at + [1, 2, m]
    """,
    "reductions": """
        s = s + sum(c, mask=w) + product(at)
        a = sum(c, 2) + sum(d, 1, d > 0)
        c = sum(e, dim=3)
        a = a - sum(a)
        c = c - spread(sum(c, 1), 1, n)
        m = count(w) + sum(count(w, 1))
        p = count(w, 2, kind=8)
        l = any(w, 2) .neqv. all(d > 0, 1)
        if (any(a > 0) .and. .not. all(l)) s = s + 1
        b = maxval(c, 2, w)
        if (n > 0) b = minval(d, 1)
        p = maxval(q2, 2, w)/4
        m = minval(p, p > 0)/4
        print *, s
        s = dot_product(a, a)
        ok = dot_product(l, w(:, 1))
        z = cmplx(a, b, 8); s = s + aimag(dot_product(z, z*z))
        a = matmul(f, a)
        b = matmul(a, f)
        f = matmul(c, d) - f
        c = matmul(transpose(f), c + 1)
        m = m + iany(at) + iall(at) + iparity(at)
        do while (sum(abs(at)) > 2); at = at/2; end do
    """,
    "locations": """
        at(1:2) = maxloc(c)
        print *, at
        at = minloc(e, e > 0)
        print *, at
        at(2:3) = maxloc(q2, back=.true.) + 1
        p = maxloc(c, 2, w) + minloc(d, dim=1)
        m = maxloc(b, 1) + sum(findloc(q2, 4)) + findloc(l, .true., dim=1, back=.true.)
        s = nint(1000*norm2(c))
        a = nint(1000*norm2(c, 2)) + nint(norm2(1d200*d, 1)/1d197)
    """,
    "masks": """
        where (a > 0) a = -a
        where (b > 0) b = b(n-1:0:-1) + sum(b)
        where (cshift(p, 1) > 0) p = 0
        where (w); c = 1; q2 = c + q2; elsewhere (q2 /= 0); c = 8/q2; elsewhere; c = 3; end where
        where (a < -1)
        a = 5; b = cshift(a, 1)
        where (cshift(b, 1) > 0); p = sum(a); elsewhere; p = -p; end where
        elsewhere (a(n:1:-1) > 0)
        a = b(n-1:0:-1)
        elsewhere
        b = 7
        end where
        i = 77
        forall (i = 2:n-1, a(i) /= 0); a(i) = a(i-1) + a(i+1); b(i) = a(i+1); end forall
        forall (j = 1:n, i = n:1:-1) f(i, j) = f(j, i)
        forall (i = 1:n); c(i, :) = c(i, 3:1:-1); forall (j = 1:i) f(j, i) = j; end forall
        m = i
    """,
    "reallocation": """
        v = b; print *, lbound(v), v
        v = v + 1; print *, lbound(v), v
        v = a*2; print *, lbound(v), v
        v = v(::2); print *, lbound(v), v
        v = [v, s, b]; print *, lbound(v), v
        u = d; print *, lbound(u), u
        u = transpose(u); print *, lbound(u), u
        u = 3; v = sum(u, 1); print *, shape(u), v
    """,
}


def array_syntax_in(routine):
    arrays = [node for node in routine.walk(Assignment) if node.is_array_assignment]
    calls = [
        call
        for call in routine.walk(IntrinsicCall)
        if not (call.intrinsic.is_inquiry or call.intrinsic.is_subroutine)
        and any(argument.datatype.rank for argument in call.arguments)
    ]
    return [node.debug_string() for node in (*arrays, *calls, *routine.walk((Where, Forall)))]


@pytest.mark.parametrize(
    ("group", "split_edges"), [*((group, True) for group in GROUPS), ("gathers", False)]
)
def test_all_array_syntax_becomes_loops_with_the_same_results(
    program, runs_alike, group, split_edges
):
    case = program(GROUPS[group], **VARIABLES)
    ArraySyntax2LoopsTrans(split_edges=split_edges).apply(case.routine())
    assert not array_syntax_in(case.routine())
    runs_alike(case, sizes=(0, 1, 6))


@pytest.mark.parametrize("group", GROUPS)
def test_every_loop_is_parallel(program, group):
    scatters = ("[3, 1]",)
    lines = [line for line in GROUPS[group].splitlines() if not any(s in line for s in scatters)]
    case = program("\n".join(lines), **VARIABLES)
    ArraySyntax2LoopsTrans().apply(case.routine())
    for loop in case.routine().walk(Loop):
        assert not [o.reason for o in parallelism_of(loop).obstacles], loop.debug_string()


def test_special_values_reduce_as_in_gfortran(program):
    body = """
        s = 0; nan = s/s; inf = 1/s
        x = reshape([nan, nan, nan, nan, -inf, -inf, inf, nan, inf, nan, 2d0, 2d0, &
                     -s, s, -1d0, -huge(s), -inf, nan], [3, 6])
        do i = 1, 6
          t = [maxval(x(:, i)), minval(x(:, i)), maxval(x(:, i), x(:, i) > inf)]
          at = [maxloc(x(:, i), 1), minloc(x(:, i), 1), minloc(x(:, i), 1, x(:, i) > inf)]
          print *, t, at
        end do
    """
    case = program(body, real="s, t(3)", integer="at(3)", local="real(8) :: nan, inf, x(3, 6)")
    ArraySyntax2LoopsTrans().apply(case.routine())
    assert not array_syntax_in(case.routine())
    case.assert_runs_like_original()


def test_plain_statements_get_plain_loops_and_no_temporary(program):
    case = program("c(2:, j) = c(2:, k)*d(0, :n-1)\nc = sum(e, 3)", **VARIABLES)
    ArraySyntax2LoopsTrans().apply(case.routine())
    lines = [line.strip() for node in case.routine() for line in node.debug_string().splitlines()]
    assert lines[:2] == ["do idx1 = 2, n", "c(idx1,j) = c(idx1,k) * d(0,idx1 - 1)"]
    assert lines[-6:-3] == [
        "do idx3 = 1, 2",
        "do idx1 = 1, n",
        "c(idx1,idx2) = c(idx1,idx2) + e(idx1,idx2,idx3)",
    ]


def test_shifts_leave_a_clean_interior(program):
    body = "c = cshift(e(:,:,1), 1) + eoshift(e(:,:,2), -1, dim=2) + cshift(e(:,:,2), 1, 2)"
    case = program(body, **VARIABLES)
    (nest,) = ArraySyntax2LoopsTrans().apply(case.routine())
    assert [line.strip() for line in nest.debug_string().splitlines()[:5]] == [
        "do idx2 = 1, 3",
        "idx_at_2 = modulo(idx2, 3)",
        "if (idx2 >= 2) then",
        "do idx1 = 1, n - 1",
        "c(idx1,idx2) = e(idx1 + 1,idx2,1) + e(idx1,idx2 - 1,2) + e(idx1,idx_at_2 + 1,2)",
    ]


def test_an_array_that_is_allocated_once_has_plain_bounds(program):
    body = "allocate(v(n), u(0:n,2)); v = a; v = v*b; u(1:,1) = v; print *, u(1:,1); deallocate(v)"
    case = program(body, **VARIABLES)
    ArraySyntax2LoopsTrans().apply(case.routine())
    calls = [call.intrinsic.name for call in case.routine().walk(IntrinsicCall)]
    assert calls == ["ALLOCATE", "DEALLOCATE"]
    case.assert_runs_like_original()


def test_what_cannot_be_expanded_stays(program):
    case = program("v = pack(a, a > 0)\nprint *, v, sum(a)", **VARIABLES)
    assert ArraySyntax2LoopsTrans().apply(case.routine()) == []
    assert case.output() == case.source


def test_new_assignments_know_the_statement_that_they_compute(program):
    case = program("a = cshift(a, 1) + sum(b)", **VARIABLES)
    ArraySyntax2LoopsTrans().apply(case.routine())
    origins = [node.derived_from for node in case.routine().walk(Assignment)]
    assert {first.debug_string().strip() for (first,) in origins} == {"a = cshift(a, 1) + sum(b)"}


def test_a_bound_may_change_through_a_pointer_of_intent_in(source):
    case = source("""
        program main
          integer, pointer :: count
          allocate(count, source=4)
          call work(count)
        contains
          subroutine work(n)
            integer, pointer, intent(in) :: n
            integer :: w(n)
            w = 1
            n = 2
            w(:) = 7
            print *, w
          end subroutine
        end program""")
    ArraySyntax2LoopsTrans().apply(case.routine())
    assert "w(:) = 7" not in case.output()
    case.assert_runs_like_original()


def test_arrays_within_conditions_and_subscripts_that_change(program, runs_alike):
    body = """
        if (size(pack(a, sum(c, 2) > 0)) >= 0 .and. first(sum(c, 2)) > 0) m = 1
        at = [3, 1, 2]; at(at) = [4, 5, 6]
        at = 2; forall (i = 1:at(1)) at(i) = i - 1
        where (a > 0)
        elsewhere
          a = a(n:1:-1)
        end where
        where (l(n:1:-1)) l = .not. l
        forall (i = 1:n) f(i, :) = 2*a(i)
        m = m + sum([(int(i, 8)*2, i = 1_8, 3)])
    """
    first = """
        real(8) function first(x)
          real(8), intent(in) :: x(:)
          first = sum(x(:min(1, size(x))))
        end function"""
    case = program(body, **VARIABLES | {"contains": first})
    ArraySyntax2LoopsTrans().apply(case.routine())
    assert "first(sum(" not in case.output()
    assert not case.routine().walk((Where, Forall))
    runs_alike(case)


def test_an_index_may_hide_the_variable_that_gives_a_bound(source):
    case = source("""
        subroutine work(m, a, c)
          real :: a(m), c(m, 3)
          real, allocatable :: w(:)
          allocate(w(m))
          w(:) = a
          do concurrent (m = 1:3)
            c(:, m) = a + sum(w)
          end do
        end
        real :: a(5) = 1, c(5, 3) = 0
        m = 5
        call work(m, a, c)
        print *, c
        end
    """)
    ArraySyntax2LoopsTrans().apply(case.routine())
    assert not array_syntax_in(case.routine())
    case.assert_runs_like_original()
