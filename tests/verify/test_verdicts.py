"""What counts as a difference, what counts as no comparison, and which step gets the blame."""

import json

import numpy as np
import pytest

import psytrans
from psytrans.psyir import Call, Loop, integer
from psytrans.psyir.log import Step
from psytrans.tools.verify import VerifyError
from psytrans.tools.verify.bisection import bisect
from psytrans.transformations import (
    ChunkLoopTrans,
    OMPLoopTrans,
    OMPParallelLoopTrans,
    OMPParallelTrans,
)


def routine(body, kind=8):
    return (
        f"subroutine work(n, a, b)\n integer :: n, i\n real({kind}) :: a(0:n)\n"
        f" real({kind}), intent(out) :: b(0:n)\n{body}\nend subroutine\n"
    )


@pytest.mark.parametrize("kind", [4, 8])
def test_one_small_wrong_element_is_seen_among_large_ones(lab, kind):
    text = routine("b = 1e20*a\nb(0) = 1e-20*a(0)", kind)
    report = lab.differs(text, "b(0) = 1.001*b(0); b(1) = nearest(b(1), 1.0)", bisect=True)
    assert (report.outputs["b"].place, report.outputs["b"].wrong) == ("b(0)", 1)
    assert report.outputs["b"].relative == pytest.approx(1e-3, rel=0.01)
    assert report.steps == [1]


@pytest.mark.parametrize("kind", [4, 8])
def test_cancellation_is_no_mismatch(lab, kind):
    statement = "b = (a + cshift(a, 1)) - (a*1.00001 + cshift(a, 1))"
    script = lab.replacing(statement, "b = a - a*1.00001")
    report = lab.agrees(routine(statement, kind), script=script, size=5000)
    assert report.outputs["b"].relative > 1000 * np.finfo(f"f{kind}").eps
    lab.differs(routine(statement, kind), script=script, rtol=1e-12)


LONG_SUM = """
subroutine work(n, a, total)
  real :: a(n)
  total = 0
  do i = 1, n
    total = total + a(i)
  end do
end subroutine
"""


def drop_a_term(tree):
    tree.walk(Loop)[0].start_expr.replace_with(integer(2))


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"inputs": {"n": 100_000, "a": np.linspace(0.5, 1, 100_000)}}, "as real(8)"),
        ({"driver": "main.f90", "schedule": "opencl"}, "as real(8)"),
        ({"size": {"n": 100_000}, "host": "python"}, "n=11"),
    ],
)
def test_a_term_that_a_long_sum_lacks_is_not_rounding(lab, options, shown):
    fill = "real :: a(100000)\ndo i = 1, 100000\na(i) = 2 + sin(1.0*i)\nend do"
    lab.write("main.f90", f"{fill}\ncall work(100000, a, total)\nprint *, total\nend")
    report = lab.differs(LONG_SUM, script=drop_a_term, **options)
    assert shown in report.subject


def test_a_long_sum_may_be_regrouped(lab):
    script = lab.replacing("total = total + a(i)", "if (i == 1) total = sum(real(a, 8))")
    assert lab.agrees(LONG_SUM, script=script, size={"n": 900_000}).comparison.excused


def test_reproducible_means_bit_for_bit(lab):
    text = routine("b = a\nb(1) = 0")
    assert lab.agrees(text, script=lab.appending("b(2) = nearest(b(2), 1.0)")).outputs["b"].error
    assert lab.differs(text, "b(2) = nearest(b(2), 1.0)", reproducible=True).outputs["b"].wrong == 1
    assert lab.differs(text, "b(1) = -b(1)", reproducible=True).outputs["b"].place == "b(1)"


def test_tolerances_can_be_given(lab):
    text, script = routine("b = a"), lab.appending("b = b + 1d-6")
    assert lab.agrees(text, script=script, atol=2e-6).agrees
    assert lab.differs(text, script=script, atol=5e-7).outputs["b"].wrong == 38


def test_nan_against_a_number_differs_either_way(lab):
    text = routine("b = a\nb(3) = sqrt(-abs(a(3)))")
    assert lab.agrees(text).outputs["b"].wrong == 0
    for spoil, place in [("b(3) = 1", "b(3)"), ("b(4) = b(3)", "b(4)")]:
        report = lab.differs(text, spoil, rtol=1e30, bisect=True)
        assert (report.outputs["b"].place, report.steps) == (place, [1])


def test_elements_that_only_one_version_writes_differ(lab):
    text = routine("b(1:n-1) = 1\nb(n) = 0")
    assert lab.agrees(text).agrees
    assert lab.differs(text, "b(0) = 0").outputs["b"].place == "b(0)"
    script = lab.replacing("b(n) = 0", "continue")
    assert lab.differs(text, script=script).outputs["b"].place == "b(37)"


def test_a_branch_for_negative_values_is_tried(lab):
    report = lab.differs(routine("b = max(a, 0d0)"), "b = a")
    assert "both signs" in report.subject


def test_each_setting_of_the_switches_is_tried(lab):
    text = """
        subroutine work(direction, is_wet, a)
          integer :: direction
          logical :: is_wet
          real :: a(5)
          select case (direction)
          case (10)
            a = a + 1
          case (20)
            a = a + 2
            if (is_wet) then
              a = 2*a
            end if
          end select
        end subroutine
    """
    report = lab.differs(text, script=lab.replacing("a = 2*a", "a = 3*a"))
    assert "direction=20, is_wet=.true." in report.subject


def test_a_change_to_another_routine_is_not_verified(lab):
    text = routine("b = a") + "subroutine other(x)\nx = 1\nend\n"
    with pytest.raises(VerifyError, match="no step changed 'work'"):
        lab.agrees(text, routine="work", script=lab.appending("x = 2", "other"))


def test_unstable_inputs_excuse_nothing_and_are_pointed_out(lab):
    text = routine("b = a\ndo i = 1, 200\nb = 3.9d0*b*(1 - b)\nend do")
    script = lab.replacing("b = 3.9d0*b*(1 - b)", "b = 3.9d0*(b - b*b)")
    assert "these inputs may be at fault" in str(lab.differs(text, script=script))


def test_inputs_that_blow_up_are_made_smaller(lab):
    text = routine("b = a\ndo i = 1, 20\nb = b + 0.3d0*b*b\nend do")
    assert "small random inputs" in lab.agrees(text).subject
    assert lab.differs(text, "b(0) = 0").outputs["b"].place == "b(0)"


def test_a_few_values_at_a_threshold_excuse_no_others(lab):
    text = routine("b = merge(a + 1, a, a > 0.5)", kind=4)
    report = lab.differs(text, "where (a > 0.9) b = 0", size=200_000)
    assert "small" not in report.subject
    assert not report.comparison.is_unstable


def test_sizes_that_are_left_open_also_span_several_blocks(lab):
    spoil = "if (n > 1024) b(1025) = 0"
    assert lab.differs(routine("b = a"), spoil).outputs["b"].place == "b(1025)"
    assert lab.agrees(routine("b = a"), script=lab.appending(spoil), size=9).agrees


def test_a_count_of_steps_does_not_stand_for_the_size(lab):
    text = "subroutine work(n, a)\nreal a(:)\ndo i = 1, n\na = 2*a\nend do\nend\n"
    assert "n=3, size 2503" in lab.differs(text, "a(1025:) = 0").subject


def test_the_second_call_is_compared(lab):
    text = routine("integer, save :: calls = 0\nb = a")
    report = lab.differs(text, "b(5) = b(5) + calls; calls = 1")
    assert "second" in str(report)


def test_a_routine_that_can_be_called_only_once(lab):
    assert lab.agrees(routine("real, allocatable, save :: w(:)\nallocate (w(n))\nb = a")).agrees


def test_what_a_routine_prints_is_compared(lab):
    text = routine("b = a\nprint *, n")
    report = lab.differs(text, script=lab.replacing("print *, n", "print *, n + 1"))
    assert report.outputs["standard output"].transformed == "38"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("stop", "stopped, with exit status 0"),
        ("error stop 'no good'", "(?s)exit status 1.*no good"),
        ("call abort()", "crashed with SIGABRT"),
        ("do while (n > 0); end do", "did not finish in 0.5 s"),
    ],
)
def test_a_failure_is_a_mismatch_only_in_the_transformed_version(lab, code, message):
    report = lab.differs(
        routine("b = a"), code, time_limit=0.5 if "while" in code else None, bisect=True
    )
    assert report.steps == [1]
    with pytest.raises(VerifyError, match=message) as error:
        lab.agrees(routine(f"b = a\n{code}"), time_limit=0.5 if "while" in code else None)
    assert report.comparison.failure.splitlines()[0] in str(error.value)


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("b = sqrt(-a)", {}, "nothing was compared.*NaN"),
        ("b = sqrt(-a)\na = 1", {}, "nothing was compared.*to b is NaN"),
        ("b(1:n) = 1", {"size": 0}, "nothing was compared"),
        ("b = a", {"script": lambda tree: None}, "no step changed"),
        ("b(0) = 1\nif (n > 99) b = a", {"schedule": "openmp"}, "no parallel region ran"),
        ("b(n + 1) = 1", {}, "(?s)above upper bound.*n=37"),
        ("call random_number(b)", {}, "not the same on each run"),
        ("call nowhere(b)", {}, "(?s)nowhere.*-I"),
    ],
)
def test_no_comparison_is_an_error(lab, body, options, message):
    with pytest.raises(VerifyError, match=message):
        lab.agrees(routine(body), **options)


LOOPS = routine("""
do i = 0, n
  b(i) = 2*a(i)
end do
do i = 1, n
  b(i) = b(i) + b(i-1)
end do
do i = 0, n
  a(i) = b(i) + 1
end do""")


def test_a_wrongly_forced_step_is_found(lab, capsys):
    def script(tree):
        print("scripted")
        first, second, third = tree.walk(Loop)
        OMPLoopTrans().apply(first)
        OMPParallelTrans().apply(first.parent.parent)
        OMPParallelLoopTrans().apply(second, force=True)
        ChunkLoopTrans().apply(third)

    with pytest.raises(
        AssertionError, match=r"(?s)MISMATCH in a, b.*OMPParallelLoopTrans"
    ) as error:
        psytrans.verify(lab.write("model.f90", LOOPS), script=script)
    assert error.value.report.steps == [3]
    assert capsys.readouterr().out == "scripted\n"


def test_steps_that_cannot_be_built_apart_are_named_together(lab):
    def script(tree):
        first, _, third = tree.walk(Loop)
        ChunkLoopTrans().apply(third)
        lab.appending("b(1) = 0; call nowhere()")(tree)
        ChunkLoopTrans().apply(first)
        tree.walk(Call)[-1].detach()

    report = lab.differs(LOOPS, script=script, bisect=True)
    assert report.steps == [2, 3, 4]
    assert "one of 2 to 4" in str(report)


@pytest.mark.parametrize("culprit", range(1, 13))
def test_bisection_skips_what_it_cannot_try(culprit):
    log = [Step("Trans") for _ in range(13)]
    for number, step in enumerate(log, 1):
        step.number, step.outcome = number, "refused" if number == 13 else "applied"
    blame = bisect(log, lambda last: None if last in (5, 6) else last < culprit)
    assert [step.number for step in blame.steps] == ([5, 6, 7] if 5 <= culprit <= 7 else [culprit])


def test_a_recorded_log_is_verified(lab):
    tree = psytrans.read(lab.write("model.f90", LOOPS))
    OMPParallelLoopTrans().apply(tree.walk(Loop)[1], force=True)
    lab.write("steps.json", json.dumps(psytrans.record(tree)))
    assert lab.differs(LOOPS, replay="steps.json", bisect=True).steps == [1]


def test_kernels_really_run_on_either_host(lab):
    for host in ("fortran", "python"):
        report = lab.agrees(LOOPS, schedule="opencl", host=host, size=5, reproducible=True)
        assert "kernel launch" in report.evidence
        assert report.outputs["a"].compared == 6


def test_the_python_host_shares_module_variables_and_structures(lab):
    text = """
        module m
          type grid
            real(8), allocatable :: u(:)
            real(8) :: scale = 3
          end type
          real(8), allocatable :: sums(:)
          integer :: calls = 0
        contains
          real(8) function work(g, keep, v)
            type(grid) :: g
            logical :: keep(:)
            real(8) :: v(0:)
            integer :: i
            do i = 1, size(keep)
              if (keep(i)) sums(i) = sums(i) + g%scale*g%u(i)
              v(i - 1) = sums(i)
            end do
            calls = calls + 1
            g%u(1) = calls
            work = v(0)
          end function
        end module
    """
    assert set(lab.agrees(text, host="python").outputs) == {"g%u", "v", "work", "sums", "calls"}
    report = lab.differs(text, "v(0) = 0; sums(2) = 0", host="python", bisect=True)
    assert {row.place for row in report.outputs.values() if row.wrong} == {"v(0)", "sums(2)"}
    assert report.steps == [1]


@pytest.mark.parametrize(
    ("code", "failure"), [("error stop 3", "failed"), ("read *, b", "cannot run through pyopencl")]
)
def test_a_failure_on_the_python_host_is_a_mismatch(lab, code, failure):
    report = lab.differs(routine("b = a"), code, host="python")
    assert report.comparison.failure.startswith(failure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "c"}, "fortran or python"),
        ({"host": "python", "driver": "main.f90"}, "not a driver"),
        ({"host": "python", "schedule": "openmp"}, "not OpenMP"),
        ({"api": "gocean", "seed": 1}, "its own driver"),
        ({"api": "lfric"}, "not 'lfric'"),
        ({"device_kind": "fpga"}, "cpu or gpu"),
        ({"routine": ["work", "other"]}, "one routine"),
    ],
)
def test_keywords_that_do_not_go_together(lab, options, message):
    with pytest.raises(VerifyError, match=message):
        lab.agrees(routine("b = a"), **options)


def test_no_launch_is_no_comparison(lab):
    with pytest.raises(VerifyError, match="no kernel was launched"):
        lab.agrees(routine("b(0) = 1\nif (n > 99) b = a"), host="python")
