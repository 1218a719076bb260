"""The updates that a data region needs for the host's statements."""

import pytest
from directive_support import refusal

from psytrans.psyir import Loop
from psytrans.transformations import ACCDataTrans, ACCKernelsTrans

STEP = "do i = 1, n; a(i) = a(i) + 1; end do"


@pytest.mark.parametrize(
    "body",
    [
        f"do while (a(1) < 5)\n{STEP}\nif (n > 2) cycle\nk = 1\nend do",
        f"do while (a(1) < 5)\n{STEP}\nif (n > 2) go to 9\nk = 1\n9 end do",
        f"k = 0\n9 if (a(1) < 5) then\n{STEP}\nend if\nk = k + 1\nif (k < 3) go to 9",
    ],
)
def test_no_jump_may_pass_the_update_for_a_condition(program, body):
    case = program(body, real="a(n)")
    ACCKernelsTrans().apply(case.routine().walk(Loop)[0])
    assert refusal(case, ACCDataTrans(), case.routine()) == "no-update-point"
