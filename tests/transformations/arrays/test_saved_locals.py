"""What allocates an array still works on a second call, if the compiler saves every local."""

import pytest

from psytrans.psyir import ArrayReference, Call
from psytrans.scheduling import schedule_openmp
from psytrans.transformations import (
    AllocateOnceTrans,
    InlineTrans,
    MakeAllocatableTrans,
    TransformationError,
)

SAVING = ["-fno-automatic"]


def called_thrice(source, body, local="real, allocatable :: t(:)", contains=""):
    return source(
        "module m\ncontains\nsubroutine work(n, a)\ninteger :: n, k\nreal :: a(n)\n"
        f"{local}\n{body}\nend subroutine\n{contains}\nend module\n"
        "use m\nreal :: a(9) = 1\ndo n = 3, 9, 3\ncall work(n, a)\nend do\nprint *, a\nend\n"
    )


@pytest.mark.parametrize(
    "body",
    [
        "do k = 1, 2; t = 2*a; a = a + t; end do",
        "if (allocated(t)) deallocate(t)\nallocate(t(n))\nt(:) = 2*a\na = a + t\nreturn",
        "if (n > 8) return\ndo k = 1, 2\nt = 2*a\nif (t(1) > 4) return\na = a + t\nend do",
    ],
)
def test_an_array_that_is_allocated_once_is_freed(source, body):
    case = called_thrice(source, body)
    AllocateOnceTrans().apply(case.routine())
    case.assert_runs_like_original(flags=SAVING)
    with pytest.raises(TransformationError) as refusal:
        AllocateOnceTrans().apply(case.routine())
    assert refusal.value.code == "not-invariant"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("if (.not. allocated(t)) allocate(t(9))\nif (n > 3) a = t(1)\nt(1) = n", "not-invariant"),
        ("do k = 1, 2; t = 2*a; end do\nif (n > 3) go to 9\na = t\n9 continue", "jump-in"),
        ("do k = 1, 2; allocate(t); end do", "not-invariant"),
    ],
)
def test_an_array_that_could_not_be_freed_is_left(source, body, code):
    case = called_thrice(source, body)
    with pytest.raises(TransformationError) as refusal:
        AllocateOnceTrans().apply(case.routine())
    assert refusal.value.code == code
    assert case.output() == case.source


def test_an_automatic_schedule(source):
    case = called_thrice(source, "do k = 1, 2; t = 2*a; a = a + t + cshift(t, 1); end do")
    schedule_openmp(case.routine())
    assert "!$omp" in case.output()
    case.assert_runs_like_original(flags=SAVING)


def test_an_automatic_array_that_becomes_allocatable(source):
    case = called_thrice(source, "t(0:) = n\na = a + t(1:)", local="real :: t(0:n)")
    MakeAllocatableTrans().apply(case.routine().walk(ArrayReference)[0])
    assert case.routine().symbol_table.lookup("t").has("allocatable")
    case.assert_runs_like_original(flags=SAVING)


def test_an_automatic_array_that_is_inlined_in_a_block(source):
    double = "subroutine f(k, v)\nreal :: v(k), t(k)\nt = v\nv = v + t\nend subroutine"
    case = called_thrice(source, "call f(n, a)", local="save", contains=double)
    InlineTrans().apply(case.routine().walk(Call)[0])
    case.assert_runs_like_original(flags=SAVING)
