"""A callee's summary outlasts edits to its callers, and no edit that could change it."""

import pytest

import psytrans
from psytrans import psyir as ir
from psytrans.analysis import effects_of
from psytrans.analysis.effects import summary_of

MODULE = """
module m
  integer :: a, b, c
  interface inner_by_any_name
    module procedure inner
  end interface
contains
  subroutine top()
    c = 0
    call middle()
  end subroutine
  subroutine middle()
    {middle}
  end subroutine
  pure integer function length()
    length = a
  end function
  subroutine inner()
    c = length()
  end subroutine
end module
"""


def module_with(tmp_path, middle):
    (tmp_path / "m.f90").write_text(MODULE.format(middle=middle))
    tree = psytrans.read(tmp_path / "m.f90")
    return {routine.name: routine for routine in tree.walk(ir.Routine)}


def read_by(routine):
    return {str(access.variable) for access in effects_of(routine.nodes).reads}


@pytest.mark.parametrize(
    "middle",
    ["c = length()", "call inner()", "call inner_by_any_name()", "real :: work(length())"],
)
def test_a_caller_sees_an_edit_to_a_routine_that_it_reaches_and_its_undoing(tmp_path, middle):
    routines = module_with(tmp_path, middle)
    top, value = routines["top"], routines["length"].walk(ir.Assignment)[0].rhs
    assert read_by(top) == {"a"}
    with ir.transaction(keep=False):
        value.replace_with(ir.Reference(top.symbol_table.lookup("b")))
        assert read_by(top) == {"b"}
    assert read_by(top) == {"a"}


def test_a_summary_is_kept_while_only_its_caller_is_edited(tmp_path):
    routines = module_with(tmp_path, "call inner()")
    summary = summary_of(routines["middle"])
    routines["top"].walk(ir.Assignment)[0].detach()
    assert summary_of(routines["middle"]) is summary


def test_a_summary_sees_a_callee_leave_its_module(tmp_path):
    routines = module_with(tmp_path, "call inner()")
    assert read_by(routines["top"]) == {"a"}
    routines["inner"].detach()
    assert "a" not in read_by(routines["top"])
