"""InlineTrans keeps a program's results, or refuses."""

from textwrap import dedent

import pytest

from psytrans.psyir import BlockConstruct, Call, Routine
from psytrans.transformations import InlineTrans, TransformationError

ARGUMENTS = {"real": "a(n), b(0:n, 3), s", "integer": "m, p(n)"}
TYPES = """
type pair
  real(8) :: x, v(-1:2)
end type
type counter
  integer :: count = 0
end type
integer :: shared = 3
"""


def sub(dummies, *lines, prefix=""):
    return "\n".join([f"{prefix} subroutine f({dummies})", *map(dedent, lines), "end subroutine\n"])


def function(dummies, *lines, prefix="real(8)"):
    return "\n".join([f"{prefix} function f({dummies})", *lines, "end function\n"])


def calls(case):
    found = case.routine().walk(Call, declarations=True)
    return [call for call in reversed(found) if call.routine.name.lower() == "f"]


def make(program, body, routines, local=""):
    return program(body, **ARGUMENTS, local=local, module=TYPES, contains=routines)


PLUS_ONE = function("x", "real(8), intent(in) :: x", "f = x + 1", prefix="elemental real(8)")
TWO_STEPS = function("x", "real(8) :: x, t", "t = x + 1", "f = t*t")
CLEAR = "subroutine g(w)\nreal(8) w(2)\nw = 0\nend subroutine"
NEXT = function("", "shared = shared + 1", "f = shared")
OPTIONAL = sub("x, by", "real(8) :: x", "real(8), optional :: by", "if (present(by)) x = x + by")

ACCEPTED = {
    "absent arguments of intrinsics": (
        "call f(a, s)",
        sub(
            "v, x, only, more",
            "real(8) :: v(:), x",
            "logical, optional :: only(:)",
            "real(8), optional :: more",
            "x = sum(v, mask=only) + max(x, v(1), more, v(2))",
            "if (.not. present(more) .or. x > 0) x = x + 1",
            "if (present(more) .and. g()) x = 0",
        )
        + "logical function g()\ng = .true.\nend function",
    ),
    "exit that passes over a return": (
        "call f(m)",
        sub(
            "k",
            "integer k",
            "if (k < 99) then",
            "inner: if (k < 98) then\nif (k < 97) exit inner\nreturn\nelse\nreturn\nend if inner",
            "end if",
            "k = 77",
        ),
    ),
    "value that is an array with other bounds": (
        "u = 1\nw = f(u)\nm = lbound(w, 1)",
        function("x", "real(8), intent(in) :: x", "f = x", prefix="elemental real(8)"),
        "real(8) :: u(0:2)\nreal(8), allocatable :: w(:)",
    ),
    "variable that is left of a condition": (
        "l = .true.\ncall f(l, m, 1)",
        sub(
            "q, k, o", "logical q", "integer k, o", "optional o", "call g(present(o) .and. q, q, k)"
        )
        + "subroutine g(x, y, k)\nlogical x, y\ninteger k\ny = .false.\nk = merge(5, 6, x)\nend",
        "logical l",
    ),
    "keywords": ("call f(y=s, x=a(1))", sub("x, y", "real(8) :: x, y", "x = x - 2*y")),
    "subscript that the callee changes": (
        "m = 1\ncall f(a(m), m)",
        sub("x, k", "real(8) :: x", "integer :: k", "k = k + 1", "x = 9"),
    ),
    "subscript that changes through the module": (
        "call f(a(shared))",
        sub("x", "real(8) :: x", "shared = shared + 1", "x = 9"),
    ),
    "expression whose operand changes": (
        "call f(m, m + 1)",
        sub("k, l", "integer :: k, l", "k = 0", "k = k + l"),
    ),
    "parenthesised variable": ("call f(m, (m))", sub("k, l", "integer :: k, l", "k = 0", "k = l")),
    "argument with a side effect": (
        "call f(s, g())",
        sub("x, y", "real(8) :: x, y", "x = y*y")
        + NEXT.replace("f()", "g()").replace("f =", "g ="),
    ),
    "value": ("call f(m, s)", sub("k, x", "integer, value :: k", "real(8) x", "k = 2*k", "x = k")),
    "zero that is never divided by": (
        "call f(m, 0)",
        sub("k, d", "integer :: k, d", "if (d /= 0) k = k/d + mod(k, d)"),
    ),
    "negative constant": (
        "call f(s, -1d0)",
        sub("x, c", "real(8) :: x, c", "x = x*c - c**2", "if (c > 0) x = sqrt(c)"),
    ),
    "bound that the callee changes": (
        "m = 3\ncall f(a, m)",
        sub("v, k", "integer :: k", "real(8) :: v(k), w(k)", "k = 1", "w = 2", "v = size(w)"),
    ),
    "array expression": (
        "call f(a, 2*a(n:1:-1))",
        sub("v, w", "real(8) :: v(:), w(0:)", "v(1) = 5", "v = v + w + w(0)"),
    ),
    "array expression for an explicit shape": (
        "call f(s, b + 1, n)",
        sub("x, w, k", "integer k", "real(8) :: x, w(k + 1, 3)", "x = w(2, 2) + sum(w)"),
    ),
    "vector subscript": ("call f(s, a([2, 1]))", sub("x, v", "real(8) :: x, v(2)", "x = v(1)")),
    "components": (
        "q(2)%x = 1\ncall f(q(2), q(1)%v, q%x)\ns = q(2)%v(0) + q(1)%v(-1) + q(1)%x",
        sub("r, v, w", "type(pair) r", "real(8) v(:), w(0:)", "r%v = r%x", "v(1) = 7", "w(0) = 3"),
        "type(pair) :: q(2)",
    ),
    "bounds that an assignment passes on": (
        "call f(b, m)",
        sub(
            "w, k",
            "real(8) w(:, :)",
            "real(8), allocatable :: c(:, :)",
            "integer k",
            "c = w",
            "k = lbound(c, 1)",
        ),
    ),
    "allocatable dummy": (
        "do i = 1, 2\ncall f(w, i)\nend do\ns = sum(w) + lbound(w, 1)",
        sub(
            "v, k",
            "real(8), allocatable, intent(out) :: v(:)",
            "integer k",
            "allocate(v(k:5))",
            "v = k",
        ),
        "real(8), allocatable :: w(:)",
    ),
    "allocatable actual": (
        "allocate(w(0:n, 2))\nw = 1\ncall f(w, n + 1)\ns = w(0, 2)",
        sub("v, k", "integer k", "real(8) :: v(k, 2)", "v = v + 1", "v(1, 2) = 7"),
        "real(8), allocatable :: w(:, :)",
    ),
    "allocatable actuals that assignments leave as they are": (
        "allocate(w(n, 3), u(n, 3))\nu = 1 + b(1:, :)\nw = u\nu = w/2\ncall f(w, n)\ns = w(1, 2)",
        sub("v, k", "integer k", "real(8) :: v(k, 3)", "v(1, 2) = sum(v)"),
        "real(8), allocatable :: w(:, :), u(:, :)",
    ),
    "pointer dummy": (
        "call f(q, t)\nq = 4\ns = t",
        sub("r, u", "real(8), pointer :: r", "real(8), target :: u", "r => u"),
        "real(8), pointer :: q\nreal(8), target :: t",
    ),
    "strings": (
        "c = 'abcdef'\ncall f(c, 'xy', 'long')\nprint *, c",
        sub("u, v, w", "character(*) u, v", "character(2) w", "u(2:) = v // w", "print *, len(v)"),
        "character(8) :: c",
    ),
    "allocatable string": (
        "c = 'abcdef'\ncall f(c)\nprint *, c, len(c)",
        sub("u", "character(*) u", "u = 'x'"),
        "character(:), allocatable :: c",
    ),
    "procedure": (
        "call f(g, s)",
        sub(
            "h, x",
            "interface",
            "subroutine h(y)",
            "real(8) y",
            "end subroutine",
            "end interface",
            "real(8) x",
            "call h(x)",
        )
        + "subroutine g(y)\nreal(8) y\ny = y + 4\nend subroutine",
    ),
    "output statements": (
        "call f(a(2), b, m + 1, a(2:4))",
        sub(
            "x, w, k, v",
            "real(8) x, w(0:, :), v(:)",
            "integer k, i",
            "print *, x, k, (w(i, 1), i = 0, 1), v",
        ),
    ),
    "initialised local that never changes": (
        "call f(m)\ncall f(m)",
        sub("k", "integer :: k, step = 3", "k = k + step"),
    ),
    "element that starts a sequence": (
        "call f(b(:, 2))\ncall f(a(2))",
        sub("v", "real(8) v(4)", "call g(v(2))") + CLEAR,
    ),
    "loop counter": ("call f(m)", sub("k", "integer k", "do k = 1, 3", "end do")),
    "optional given and left out": ("call f(s)\ncall f(s, a(2))\ncall f(s, 2d0)", OPTIONAL),
    "optional that is unallocated": (
        "call f(s, w)\nw = 3\ncall f(s, w)",
        OPTIONAL,
        "real(8), allocatable :: w",
    ),
    "absent argument that is passed on": (
        "call f(s)",
        sub("x, by", "real(8) :: x", "real(8), optional :: by", "call g(by, x)")
        + OPTIONAL.replace("f(x, by)", "g(by, x)"),
    ),
    "absent argument behind a flag": (
        "call f(s)",
        sub(
            "x, v",
            "real(8) :: x",
            "real(8), optional :: v(:)",
            "logical :: has",
            "has = present(v) .and. x > 0",
            "if (has) x = v(1)",
        ),
    ),
    "automatic and allocatable locals in a loop": (
        "do i = 1, 3\ncall f(i, a(i))\nend do",
        sub(
            "k, x",
            "integer k",
            "real(8) :: x, w(0:k)",
            "real(8), allocatable :: u(:), z(:)",
            "allocate(u(k))",
            "w = 1; u = 2",
            "z = w",
            "if (k == 2) return",
            "x = sum(w) + sum(u) + size(z)",
        ),
    ),
    "local with default initialisation": (
        "do i = 1, 3\ncall f(p(i))\nend do",
        sub("k", "integer k", "type(counter) :: c", "c%count = c%count + 1", "k = c%count"),
    ),
    "local constants and imports": (
        "call f(s)\ncall f(a(1))",
        sub(
            "x",
            "use iso_fortran_env",
            "integer, parameter :: n = 2",
            "real(real64) :: x, w(n)",
            "w = 1",
            "x = sum(w)",
        ),
    ),
    "caller's local hides the callee's names": (
        "shared = 1; max = 2\ncall f(m)\nm = m + shared + max",
        sub("k", "integer k", "k = max(shared, 0)"),
        "integer :: shared, max",
    ),
    "nested returns": (
        "do i = 1, n\ncall f(p(i))\nend do",
        sub(
            "k",
            "integer k",
            "if (k > 4) then",
            "k = 40",
            "return",
            "else if (k < 0) then",
            "return",
            "end if",
            "k = k + 1",
            "if (k == 3) return",
            "k = -k",
            "return",
        ),
    ),
    "return in a loop": (
        "do i = 1, 3\ncall f(p, p(i))\nend do",
        sub(
            "v, k",
            "integer v(:), k, i",
            "real :: w(k + 9)",
            "do i = 1, size(v)",
            "if (v(i) > k) return",
            "end do",
            "k = 0",
        ),
    ),
    "labels and construct names": (
        "outer: do i = 1, 2\ncall f(m)\ngo to 10\n10 call f(m)\nend do outer\n20 format(i9)",
        sub(
            "k",
            "integer k, i",
            "outer: do i = 1, 3",
            "if (i == 2) cycle outer",
            "if (k > 5) go to 10",
            "k = k + 2",
            "end do outer",
            "do 30 i = 1, 2",
            "30 k = k + 1",
            "print 20, k",
            "20 format(i4)",
            "10 return",
        ),
    ),
    "formats of units with subscripts": (
        "print 10, m\ncall f(m)\n10 format(i9)",
        sub(
            "k",
            "integer k, units(10, 10)",
            "character(20) text",
            "units = 6",
            "write (text(1:10), 10) k, 10",
            "write (units(1, 10), 10) k, 10",
            "write (max(6, units(10, 1)), fmt=10) len_trim(text(1:10)), min(11, 10)",
            "read (text(:10), 10, err=20) k",
            "20 print 10, k, 10",
            "10 format(2i3)",
        ),
    ),
    "jump to the END statement": (
        "call f(m)\ncall f(m)",
        "subroutine f(k)\ninteger k\nk = k + 3\nif (k > 4) go to 10\nk = -k\n10 end subroutine",
    ),
    "one-line if": ("if (m < 99) call f(s)", sub("x", "real(8) x", "x = x + 1", "x = 2*x")),
    "parallel loop of the caller": (
        "!$omp parallel do\ndo i = 1, n\ncall f(a(i))\nend do",
        sub("x", "real(8) x, t", "t = x + 1", "x = t*t"),
    ),
    "parallel loop of the callee": (
        "call f(a, s)",
        sub(
            "v, x",
            "real(8) v(:), x",
            "integer i, j",
            "!$omp parallel do private(j) reduction(+:x)",
            "do i = 1, size(v)",
            "j = 2*i",
            "x = x + j*v(i)",
            "end do",
        ),
    ),
    "do concurrent": (
        "do concurrent (i = 1:n)\na(i) = f(a(i))\nend do",
        function(
            "x", "real(8), intent(in) :: x", "real(8) t", "t = x", "f = t*t", prefix="pure real(8)"
        ),
    ),
    "function of one expression": ("s = 2/f(s + 9) - f(f(a(1)))", PLUS_ONE),
    "function in a while test": ("do while (f(s) < 20)\ns = s + 3\nend do", PLUS_ONE),
    "elemental function": ("where (a > 0) a = 2*f(a)", PLUS_ONE),
    "function whose result is converted": (
        "s = f(7)/2",
        function("k", "integer k", "f = k/2"),
    ),
    "function in conditions and bounds": (
        "if (f(s) < 0) then\nm = 1\nelse if (f(a(2)) > 1) then\nm = 2\nend if\n"
        "do i = 1, int(f(s))\ns = s - 1\nend do",
        TWO_STEPS,
    ),
    "function with a side effect": ("s = 2*f()\na(1) = f()", NEXT),
    "array function": (
        "do i = 1, 2\nw = f(i)\ns = s + lbound(w, 1) + sum(w)\ndeallocate(w)\nend do",
        function("k", "integer k", "real(8) :: f(0:k)", "f = k", prefix=""),
        "real(8), allocatable :: w(:)",
    ),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_inlining_keeps_the_results(program, name):
    case = make(program, *ACCEPTED[name])
    for call in calls(case):
        InlineTrans().apply(call)
    assert not calls(case)
    case.assert_runs_like_original()


REFUSED = {
    "dummy that is also an index": (
        "captured-name",
        "call f(m, a(m))",
        sub("k, x", "integer k", "real(8) x", "x = sum([(x*k, k = 1, 3)])"),
    ),
    "index of the routine in an argument": (
        "captured-name",
        "call f(a(shared))",
        sub("x", "real(8) x", "x = sum([(x, shared = 1, 3)])"),
    ),
    "index of the caller in the routine": (
        "captured-name",
        "a(1:3) = [(f(), shared = 1, 3)]",
        function("", "f = shared"),
    ),
    "sequence in a contiguous copy": (
        "array-shape",
        "call f(b(1, :))",
        sub("v", "real(8), contiguous :: v(:)", "external g", "call g(v(1))"),
    ),
    "statement that is meant for another size": (
        "array-shape",
        "call f(a(1:2))",
        sub("v", "real(8) v(:)", "if (size(v) == 3) v = [1, 2, 3]"),
    ),
    "saved local": ("split-state", "call f(m)", sub("k", "integer :: k, t = 0", "t = t + k")),
    "recursion": ("recursive", "call f(m)", sub("k", "integer k", "call f(k)", prefix="recursive")),
    "internal procedure": (
        "internal-procedure",
        "call f()",
        sub("", "contains", "subroutine g", "end subroutine"),
    ),
    "common block": ("routine-only", "call f()", sub("", "integer k", "common /c/ k")),
    "other leading extent": (
        "array-shape",
        "call f(b)",
        sub("w", "real(8) w(2, 2)", "w(1, 2) = 0"),
    ),
    "sequence in a row": (
        "array-shape",
        "call f(b(1, :))",
        sub("v", "real(8) v(3)", "call g(v(2))") + CLEAR,
    ),
    "question about contiguity": (
        "array-shape",
        "call f(b(1, :), m)",
        sub("v, k", "real(8) v(3)", "integer k", "if (is_contiguous(v)) k = 0"),
    ),
    "real parts": (
        "array-shape",
        "call f(z%re)",
        sub("v", "real(8) v(:)", "v(1) = 0"),
        "complex(8) :: z(2)",
    ),
    "columns as one vector": ("array-shape", "call f(b)", sub("w", "real(8) w(*)", "w(9) = 0")),
    "allocatable that an assignment reshapes": (
        "array-shape",
        "allocate(w(2, 2))\nw = b\ncall f(w)",
        sub("v", "real(8) v(2, 2)", "v(1, 2) = 0"),
        "real(8), allocatable :: w(:, :)",
    ),
    "declared bound that has changed": (
        "array-shape",
        "m = 2\ncall f(w, m)",
        sub("v, k", "integer k", "real(8) v(k, 2)", "v(1, 2) = 0"),
        "real(8) :: w(m, 2)",
    ),
    "nested shifted subscripts in text": (
        "opaque-argument",
        "call f(a)",
        sub("v", "real(8) v(0:)", "print *, v(int(v(1)))"),
    ),
    "shorter string": (
        "argument-length",
        "call f(c)",
        sub("u", "character(2) u", "u = 'x'"),
        "character(8) :: c",
    ),
    "reset on entry": (
        "argument-attribute",
        "call f(c)",
        sub("u", "type(counter), intent(out) :: u"),
        "type(counter) :: c",
    ),
    "statements in a while test": ("no-evaluation-point", "do while (f(s) < 9)\nend do", TWO_STEPS),
    "two side effects in one statement": ("side-effect", "s = f() - f()", NEXT),
    "side effect that may be skipped": ("side-effect", "if (m > 0 .and. f() > 0) s = 0", NEXT),
    "elemental subroutine": (
        "elemental-call",
        "call f(a)",
        sub("x", "real(8), intent(inout) :: x", "x = 1", prefix="elemental"),
    ),
    "argument that hides the module's name": (
        "captured-name",
        "call f(m)",
        sub("k", "integer k", "k = s()") + "integer function s()\ns = 1\nend function",
    ),
    "in a declaration": ("not-executable", "s = 1", PLUS_ONE, "real :: w(int(f(s)))"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_inlining_would_break_is_refused(program, name):
    code, *parts = REFUSED[name]
    case = make(program, *parts)
    with pytest.raises(TransformationError) as refusal:
        InlineTrans().apply(calls(case)[0])
    assert refusal.value.code == code
    assert case.output() == case.source


def test_plain_arrays_are_named_directly(program):
    routine = sub(
        "k, v, w",
        "integer, intent(in) :: k",
        "real(8) :: v(k), w(:), t(k)",
        "t = v",
        "v(1) = w(2) + t(k)  ! kept",
    )
    case = make(program, "do i = 1, 2\n  call f(n, a, b(:, 2))\nend do", routine)
    (first, second) = InlineTrans().apply(calls(case)[0])
    assert first.debug_string().strip() == "t = a"
    assert second.debug_string().strip() == "a(1) = b(1,2) + t(n)  ! kept"
    assert case.routine().symbol_table.lookup("t").is_automatic
    assert not case.routine().walk(BlockConstruct)


def test_a_constant_that_comes_by_two_ways_is_still_the_caller_s(library):
    case = library(
        "subroutine sub(k)\n  k = k + step\nend subroutine",
        spec="use constants\nuse relay",
        host="use lib, only: sub\nuse constants, only: step",
        others="module constants\ninteger, parameter :: step = 2\nend\n"
        "module relay\nuse constants\nend",
    )
    (statement,) = InlineTrans().apply(case.routine().walk(Call)[0])
    assert statement.debug_string().strip() == "n = n + step"
    case.assert_runs_like_original()


def test_a_routine_from_another_file_brings_what_it_needs(library):
    case = library(
        """
        subroutine sub(k)
          x = step
          k = k + x*weight + twice(k)
        end subroutine
        function twice(k)
          twice = 2*k
        end function""",
        spec="private twice\ninteger :: step = 3\ninteger, parameter, private :: weight = 5",
        body="integer :: step, weight\nstep = 1\ncall sub(n)\ncall sub(step)\nn = n + step",
    )
    for call in case.routine().walk(Call):
        InlineTrans().apply(call)
    assert [routine.name for routine in case.tree.walk(Routine)][1:-1] == ["twice_inlined_"]
    case.assert_runs_like_original()


def test_an_external_routine_in_fixed_form(source):
    files = {
        "f.f": "C\n      SUBROUTINE F(X, N)\n      DIMENSION X(N)\n      DO 10 I = 1, N\n"
        "   10 X(I) = I\n      RETURN\n      END\n"
    }
    case = source(
        "implicit none\nreal a(5)\na = 0\ncall f(a(2), 3)\nprint *, a\nend\n", files=files
    )
    InlineTrans().apply(case.tree.walk(Call)[0])
    case.assert_runs_like_original()


def test_an_assumed_size_is_passed_on(source):
    case = source(
        "real a(9)\na = 1\ncall work(a)\nprint *, a\nend\n"
        "subroutine work(a)\nreal a(*)\ncall f(a)\ncall f(a(5))\nend\n"
        "subroutine f(v)\nreal v(*)\ncall g(v)\nend\n"
        "subroutine g(w)\nreal w(2)\nw = 0\nend\n"
    )
    for call in calls(case):
        InlineTrans().apply(call)
    case.assert_runs_like_original()


def test_an_internal_procedure_keeps_its_hosts_variables(source):
    case = source(
        "k = 1\ncall f(2)\nprint *, k\ncontains\nsubroutine f(j)\nk = k + j\nend subroutine\nend\n"
    )
    InlineTrans().apply(case.tree.walk(Call)[0])
    case.assert_runs_like_original()


def test_a_statement_that_is_not_understood_needs_permission(program):
    case = make(program, "call f()", sub("", "sync all"))
    with pytest.raises(TransformationError, match="permit_codeblocks"):
        InlineTrans().apply(calls(case)[0])
    InlineTrans().apply(calls(case)[0], permit_codeblocks=True)
    assert case.tree.log[-1].overruled == ["opaque-statement"]


def test_a_label_in_a_conditional_line_cannot_be_renumbered(program):
    callee = sub("", "!$ print 10, 1", "10 format(i3)")
    case = make(program, "print 10, m\ncall f()\n10 format(i9)", callee)
    with pytest.raises(TransformationError) as refusal:
        InlineTrans().apply(calls(case)[0], permit_codeblocks=True)
    assert refusal.value.code == "label-clash"
    assert case.output() == case.source


def test_subscripts_are_shifted_in_input_and_output(program):
    show = """
        subroutine show(x, l, m)
          real(8) :: x(-1:)
          integer :: l(0:), m, i
          character(3) :: text
          text = '4 5'
          read (text, *) x(0), l(1)
          print *, 'x(', x(m - & ! the one before
            & 1), x(2:), x(m:0:-2)
          write (*, '(9f8.2)') (x(i), i = -1, 2), x (l(1))
        end subroutine"""
    body = "do i = 1, 2; call show(c(i, :), p(2:), 3); end do"
    case = program(body, real="c(n, n)", integer="p(n)", contains=show)
    InlineTrans().apply(case.routine().walk(Call)[0])
    assert "call show" not in case.output()
    case.assert_runs_like_original()
