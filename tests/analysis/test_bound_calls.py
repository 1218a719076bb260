"""A call through a component may do anything with the object that it is passed."""

import pytest

from psytrans.transformations import MoveTrans, TransformationError

TEXT = """
module counters
  type counter
    integer :: count = 0
    procedure(bump), pointer :: action
  contains
    procedure :: bump, next
  end type
  type pair
    type(counter) :: left, right(2)
  end type
contains
  subroutine bump(self)
    class(counter) :: self
    self%count = self%count + 1
  end subroutine
  integer function next(self)
    class(counter) :: self
    next = self%count + 1
  end function
  subroutine work(c, p, n)
    type(counter) :: c
    type(pair) :: p
    {assigned}%count = 5
    {call}
  end subroutine
end module
"""


@pytest.mark.parametrize(
    ("assigned", "call", "is_independent"),
    [
        ("c", "call c%bump()", False),
        ("c", "call c%action", False),
        ("c", "n = c%next()", False),
        ("p%left", "call p%left%bump()", False),
        ("p%right(1)", "call p%right(n)%bump()", False),
        ("p%left", "call c%bump()", True),
    ],
)
def test_the_object_is_used(source, assigned, call, is_independent):
    first, second = source(TEXT.format(assigned=assigned, call=call)).routine().children
    if is_independent:
        assert MoveTrans().apply(second, first).position == 0
    else:
        with pytest.raises(TransformationError) as refusal:
            MoveTrans().apply(second, first)
        assert refusal.value.code == "reversed-dependence"
