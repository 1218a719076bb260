"""OpenACC regions, loops and data.

gfortran runs these on the host, where memory is shared, so transfers are checked in the text.
"""

import pytest
from directive_support import directives, outer_loops, refusal

from psytrans.psyir import Loop
from psytrans.transformations import (
    ACCDataTrans,
    ACCEnterDataTrans,
    ACCKernelsTrans,
    ACCLoopTrans,
    ACCParallelTrans,
    ACCRoutineTrans,
    ACCUpdateTrans,
    OMPParallelLoopTrans,
)

DATA = {"real": "a(n), b(n), c(n, n), s", "local": "real(8) :: t"}
FILL, USE = "do i = 1, n; a(i) = i; end do\n", "do i = 1, n; b(i) = a(n+1-i); end do\n"


def runs(case):
    case.assert_runs_like_original(flags=["-fno-openmp", "-fopenacc"])


def with_kernels(case, **options):
    for loop in case.routine().walk(Loop):
        if loop.variable.name == "i":
            ACCKernelsTrans().apply(loop, **options)
    return case


@pytest.mark.parametrize(
    ("options", "clauses"),
    [
        ({}, "independent private(i, t) reduction(+:s)"),
        ({"collapse": 2, "gang": True, "vector": True},
         "gang vector independent collapse(2) private(t) reduction(+:s)"),
        ({"sequential": True}, "seq"),
        ({"independent": False}, "auto"),
    ],
)  # fmt: skip
def test_loop_clauses(program, options, clauses):
    case = program("do j = 1, n; do i = 1, n; t = c(i, j); s = s + t; end do; end do", **DATA)
    directive = ACCLoopTrans().apply(outer_loops(case)[0], enable_reductions=True, **options)
    ACCParallelTrans().apply(directive)
    gangs = "" if "independent" in clauses else "num_gangs(1) "
    assert directives(case) == [f"parallel {gangs}copy(s)", f"loop {clauses}", "end parallel"]
    runs(case)


@pytest.mark.parametrize(
    ("body", "regions"),
    [
        (FILL + "do i = 1, n; b(i) = 0; end do", ["parallel"]),
        (FILL + USE, ["parallel", "parallel"]),
        ("t = 3\ndo i = 1, n; a(i) = t; end do", ["parallel"]),
        ("b(1) = b(1) + 1\n" + FILL, ["parallel num_gangs(1)"]),
    ],
)
def test_gangs_never_race(program, body, regions):
    case = program(body, **DATA)
    for loop in outer_loops(case):
        ACCLoopTrans().apply(loop)
    ACCParallelTrans().apply(case.routine())
    assert [line for line in directives(case) if line.startswith("parallel")] == regions
    runs(case)


def test_host_statements_in_a_data_region_get_updates(program):
    body = f"a(:) = 0\n{FILL}s = a(2)\ndo while (b(1) < 0)\n{USE}end do"
    case = with_kernels(program(body, **DATA), default_present=True)
    ACCDataTrans().apply(case.routine())
    kernels = ["kernels default(present)", "end kernels"]
    assert directives(case) == [
        "data copyout(a) copy(b)",
        *("update self(a) if_present", "update device(a) if_present", *kernels),
        *("update self(a) if_present", "update self(b) if_present", *kernels),
        *("update self(b) if_present", "end data"),
    ]
    runs(case)


def test_entered_data_comes_back_before_the_routine_ends(program):
    case = with_kernels(program(f"s = 1\n{USE}s = b(1)", **DATA))
    ACCEnterDataTrans().apply(case.routine())
    assert directives(case) == [
        "enter data copyin(a, b)",
        *("kernels", "end kernels"),
        "exit data copyout(b) delete(a)",
    ]
    assert refusal(case, ACCEnterDataTrans(), case.routine()) == "already-applied"
    runs(case)


def test_updates_surround_host_statements_once(program):
    case = with_kernels(program(f"{FILL}b(1) = a(1)\n{USE}", **DATA))
    for _ in range(2):
        ACCUpdateTrans().apply(case.routine())
    updates = [line for line in directives(case) if line.startswith("update")]
    assert updates == ["update self(a, b) if_present", "update device(b) if_present"]
    runs(case)


def test_the_host_waits_for_a_queue(program):
    case = with_kernels(program(f"{FILL}t = 1\ns = a(1)\n{USE}", **DATA), async_queue=2)
    assert directives(case) == ["kernels async(2)", "end kernels", "wait"] * 2
    assert case.output().index("t = 1\n") < case.output().index("acc wait")
    runs(case)


def test_a_routine_for_the_device(program):
    routine = "pure real(8) function twice(x)\nreal(8), intent(in) :: x\ntwice = 2*x\nend function"
    case = with_kernels(
        program("do i = 1, n; a(i) = twice(b(i)); end do", contains=routine, **DATA)
    )
    ACCRoutineTrans().apply(case.routine("twice"))
    assert directives(case)[-1] == "routine seq"
    runs(case)


def test_refusals(program):
    case = program(f"s = 1\n{FILL}if (s > 0) return\n{USE}", **DATA)
    assert refusal(case, ACCKernelsTrans(), case.routine()[0]) == "no-loop"
    assert refusal(case, ACCEnterDataTrans(), case.routine()) == "no-compute-region"
    with_kernels(case)
    assert refusal(case, ACCEnterDataTrans(), case.routine()) == "jump-out"
    assert refusal(case, OMPParallelLoopTrans(), outer_loops(case)[0]) == "bad-nesting"


def test_data_on_the_device_cannot_be_reallocated(program):
    body = "allocate(x(n))\ndo i = 1, n; x(i) = 1; end do"
    case = with_kernels(program(body, local="real, allocatable :: x(:)"))
    assert refusal(case, ACCDataTrans(), case.routine()) == "host-only"
