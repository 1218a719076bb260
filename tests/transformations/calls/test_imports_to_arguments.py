"""KernelImportsToArguments."""

import pytest

from psytrans.psyir import Call
from psytrans.transformations import (
    KernelImportsToArguments,
    KernelModuleInlineTrans,
    TransformationError,
)

STATE = """
module state
  integer, parameter :: wp = 8, three = 3
  type pair
    integer :: x = 4
  end type
  integer :: step = 2, total = 0
  real(wp) :: table(0:three) = [1, 2, 3, 4]
  integer, allocatable :: work(:)
  character(5) :: word = 'hello'
  type(pair) :: p
end module
"""
SUB = """
recursive subroutine sub(n, again)
  {use}
  integer :: n
  logical, optional :: again
  real :: w(step)
  if (.not. allocated(work)) allocate(work(-1:1))
  total = total + size(w)
  n = n + total + table(0)*three + lbound(work, 1) + p%x
  print *, word
  if (present(again)) call sub(n)
end subroutine
"""


def first_call(case):
    return case.routine().walk(Call)[0]


def assert_refused(case, code):
    before = case.output()
    with pytest.raises(TransformationError) as refusal:
        KernelImportsToArguments().apply(first_call(case))
    assert (refusal.value.code, case.output()) == (code, before)


@pytest.mark.parametrize(("spec", "use"), [("use state", ""), ("", "use state")])
def test_every_caller_passes_the_variables(library, spec, use):
    case = library(
        SUB.format(use=use),
        spec=spec,
        others=STATE,
        body="integer :: step\ncall sub(n)\ncall sub(n, .true.)\ncall other(n)",
        contains="subroutine other(n)\ninteger n\ncall sub(n=n)\nend subroutine",
    )
    KernelModuleInlineTrans().apply(first_call(case))
    routine = KernelImportsToArguments().apply(first_call(case))
    intents = [dummy.intent.value for dummy in routine.symbol_table.argument_list[2:]]
    assert intents == ["in", "inout", "inout", "in", "in", "in"]
    case.assert_runs_like_original()
    once = case.output()
    KernelImportsToArguments().apply(first_call(case))
    assert case.output() == once


def test_a_routine_in_another_file_is_refused(library):
    assert_refused(library(SUB.format(use="use state"), others=STATE), "read-only")


LOCAL = "subroutine own(n)\nuse state, only: total\ninteger n\nn = total\n{}\nend subroutine\n"


@pytest.mark.parametrize(
    ("code", "host", "body", "more"),
    [
        ("unseen-callers", "", "", ""),
        ("unseen-callers", "private own", "call apply(own)", ""),
        ("alias", "use lib\nprivate own", "", "call sub(n)"),
    ],
)
def test_what_an_argument_would_break_is_refused(library, code, host, body, more):
    case = library(
        "subroutine sub(n)\nuse state\ninteger n\ntotal = n\nend subroutine",
        others=STATE,
        host=host,
        body=f"call own(n)\n{body}",
        contains=LOCAL.format(more),
    )
    assert_refused(case, code)


def using_state(library, *lines):
    routine = "\n".join(["subroutine sub(n)", "use state", *lines, "end subroutine"])
    second = "subroutine g(v, n)\nreal(8) v(2)\nn = n + v(2)\nend subroutine"
    case = library(f"{routine}\n{second}", spec="", others=STATE)
    call = case.routine().walk(Call)[0]
    KernelModuleInlineTrans().apply(call)
    return case, call


def test_sizes_stay_constants_and_elements_stay_in_sequence(library):
    sizes = "integer, parameter :: k = size(table) + len(word)"
    case, call = using_state(library, sizes, "call g(table(1), n)", "n = n + k")
    KernelImportsToArguments().apply(call)
    assert len(call.arguments) == 3
    case.assert_runs_like_original()


def test_a_name_in_a_namelist_must_stay(library):
    _, call = using_state(library, "namelist /shown/ step", "write (*, nml=shown)")
    with pytest.raises(TransformationError) as refusal:
        KernelImportsToArguments().apply(call)
    assert refusal.value.code == "captured-name"


@pytest.mark.parametrize(
    ("spec", "prefix", "code"),
    [
        ("use missing", "", "unknown-type"),
        ("integer, volatile :: x", "", "argument-attribute"),
        ("integer :: x(2)", "elemental", "elemental-call"),
        ("type t\nend type\nclass(t), allocatable :: x", "", "unknown-type"),
        ("use missing, only: low\ninteger :: x(low:2)", "", "unknown-type"),
    ],
)
def test_variables_that_cannot_be_arguments(source, refusal, spec, prefix, code):
    case = source(f"""
        module state\n{spec}\nend module
        module app
        private sub
        contains
        subroutine work(n); call sub(n); end subroutine
        {prefix} subroutine sub(n)
          use state, only: x
          integer, intent(out) :: n
          n = storage_size(x)
        end subroutine
        end module""")
    assert refusal(case, KernelImportsToArguments, case.routine().walk(Call)[0]) == code
