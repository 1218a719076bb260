"""The actual arguments that cannot stand for their dummies, and routines that cannot move."""

import pytest

from psytrans.psyir import Call
from psytrans.transformations import InlineTrans, KernelModuleInlineTrans

MODULE = """
type base
  integer :: count
end type
type, extends(base) :: child
end type
real(8), allocatable :: grown(:)
"""
LOCAL = """
character(8) :: text
type(child) :: one
real(8), allocatable :: kept(:)
external :: unseen
integer, external :: draw
"""
REFUSED = [
    ("argument-count", "call f(m, m)", "k", "integer k"),
    ("argument-mismatch", "call f(s)", "k", "integer k"),
    ("alternate-return", "call f(*9)\n9 continue", "*", "return 1"),
    ("argument-attribute", "call f(m)", "k", "integer, volatile :: k"),
    ("argument-attribute", "call f(m)", "k", "integer, target :: k"),
    ("argument-attribute", "call f(m)", "k", "integer, pointer, intent(in) :: k"),
    ("argument-attribute", "call f(n)", "k", "integer k\nif (k < 0) k = 0"),
    ("argument-attribute", "do i = 1, 2; call f(i); end do", "k", "integer k\nif (k < 0) k = 0"),
    ("argument-length", "call f(text(2:3))", "c", "character(2) c\nc = 'x'"),
    ("substring", "call f(text(2:5))", "c", "character(*) c\nc(1:1) = 'x'"),
    ("polymorphic-argument", "call f(one)", "x", "class(base) x\nprint *, same_type_as(x, x)"),
    ("procedure-argument", "call f(unseen)", "p", "external p\ncall p()"),
    ("absent-argument", "call f(kept)", "v", "real(8), optional :: v(2)\nif (present(v)) v = 0"),
    ("absent-argument", "call f()", "p", "external p\noptional p\ncall p()"),
    ("absent-argument", "call f()", "k", "integer, optional :: k\ncall elsewhere(k)"),
    ("moving-argument", "call f(grown)", "v", "real(8) v(:)\nv = 0\ndeallocate(grown)"),
    ("counter-argument", "call f(p(1))", "k", "integer k\ndo k = 1, 2\nend do"),
    ("changing-bounds", "call f(draw())", "k", "integer k\ncharacter(k) c\nc = ''"),
    ("opaque-argument", "call f()", "k", "integer, optional :: k\nprint *, present(k)"),
    ("user-directive", "call f(a(1))", "x", "real(8) x\n!$omp flush(x)\nx = 1"),
    ("array-shape", "call f(a)", "w", "real(8) w(2, 2)\nw = 0"),
    ("array-shape", "call f(a)", "v", "real(8) v(0:)\ngrown = v"),
]


@pytest.mark.parametrize(("code", "body", "dummies", "lines"), REFUSED)
def test_an_argument_that_cannot_be_bound(program, refusal, code, body, dummies, lines):
    routine = f"subroutine f({dummies})\n{lines}\nend subroutine"
    arguments = {"real": "a(n), s", "integer": "m, p(n)"}
    case = program(body, **arguments, local=LOCAL, module=MODULE, contains=routine)
    trusting = {"allow_no_args_check_if_only_one_callee": code == "argument-count"}
    assert refusal(case, InlineTrans, case.routine().walk(Call)[0], **trusting) == code


def test_a_function_that_returns_a_pointer(program, refusal):
    function = "function f()\nreal(8), pointer :: f\nallocate(f)\nend function"
    case = program("s = f()", real="s", contains=function)
    assert refusal(case, InlineTrans, case.routine().walk(Call)[0]) == "pointer-result"


def test_a_function_that_takes_its_length_from_the_caller(source, refusal):
    function = "function f()\ncharacter(*) f\nf = 'a'\nend\n"
    case = source("character(3) f, c\nc = f()\nend\n", files={"f.f90": function})
    assert refusal(case, KernelModuleInlineTrans, case.tree.walk(Call)[0]) == "assumed-length"


def test_a_private_routine_has_no_module_to_go_to(source, refusal):
    library = """module lib
    private g
    contains
    subroutine f(); call g(); end subroutine
    subroutine g(); end subroutine
    end module"""
    case = source("use lib\ncall f()\nend\n", files={"lib.f90": library})
    assert refusal(case, InlineTrans, case.tree.walk(Call)[0]) == "private-name"
