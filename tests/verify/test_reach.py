"""A pass must rest on code that ran, and on all that it wrote."""

import json

import pytest

import psytrans
from psytrans.config import load_config, using_config
from psytrans.psyir import Loop
from psytrans.tools.verify import Comparison, Difference, VerifyError
from psytrans.transformations import LoopFuseTrans, OMPParallelLoopTrans

GUARDED = """\
module first
  real :: gain
end module
module m
  use first
contains
  subroutine work(a, b, dt)
    real :: a(9), b(9), dt
    b = gain*a
    if (dt > 100) then
      do i = 1, 8
        a(i) = &
          2*b(i)
      end do
      do i = 1, 8
        b(i) = a(i + 1)
      end do
    end if
  end subroutine
end module
"""


def fuse_wrongly(tree):
    LoopFuseTrans().apply(*tree.walk(Loop), force=True)


def test_it_is_no_pass_if_the_inputs_miss_all_that_was_transformed(lab):
    with pytest.raises(VerifyError, match=r"reach none of the transformed code \(lines 12-16\)"):
        lab.agrees(GUARDED, script=fuse_wrongly)
    assert lab.differs(GUARDED, script=fuse_wrongly, values={"dt": 200}, bisect=True).steps == [1]


def test_it_is_no_pass_if_the_driver_stops_before_the_call(lab, monkeypatch):
    monkeypatch.setenv("FFLAGS", "-O2")
    main = "use m\nreal a(9), b(9)\nprint *, 'usage'\nif (iargc() == 0) stop\ncall work(a, b, 200.)"
    with pytest.raises(VerifyError, match="reach none of the transformed code"):
        lab.agrees(GUARDED, script=fuse_wrongly, driver=lab.write("main.f90", f"{main}\nend"))


def test_a_pass_names_the_transformed_lines_that_were_missed(lab):
    def steps(tree):
        lab.replacing("b = gain*a", "b = a*gain")(tree)
        fuse_wrongly(tree)

    assert "no input reached them: lines 12-16." in str(lab.agrees(GUARDED, script=steps))


@pytest.mark.parametrize(("unit", "name"), [(0, "standard error"), (10, "fort.10")])
def test_what_a_routine_writes_elsewhere_is_compared(lab, unit, name):
    text = f"subroutine work(a)\na = 2*a\nt = a\nwrite ({unit}, *) 'sum', t\nend"
    report = lab.differs(text, script=lab.replacing("t = a", "t = -a"))
    assert [row.name for row in report.outputs.values() if row.wrong] == [name]


def test_the_variables_of_a_procedure_that_is_passed_on_are_compared(lab):
    text = """\
    module m
      real :: total
    contains
      subroutine work(a)
        a = 2*a
        call each(add)
      end subroutine
      subroutine each(action)
        call action(1.0)
      end subroutine
      subroutine add(x)
        total = total + x
      end subroutine
    end module
    """
    wrong = lab.replacing("call action(1.0)", "call action(2.0)")
    assert lab.differs(text, script=wrong, routine="work").outputs["total"].wrong


def test_the_variables_of_a_function_behind_an_operator_are_loaded(lab):
    text = """\
    module operators
      real :: gain
      interface operator(.amplified.)
        module procedure times_gain
      end interface
    contains
      real function times_gain(x)
        real, intent(in) :: x
        times_gain = gain*x
      end function
    end module
    subroutine work(a)
      use operators
      a = .amplified. a
    end subroutine
    """
    assert lab.differs(text, "a = 2*a", routine="work").outputs["a"].wrong


def test_a_module_variable_that_only_the_transformed_code_names_is_compared(lab):
    text = "module m\nreal :: gain = 1\ncontains\nsubroutine work(a)\na = 2*a\nend\nend\n"
    assert lab.differs(text, "gain = 5").outputs["gain"].wrong


def test_the_longest_layout_of_a_common_block_is_compared(lab):
    text = "subroutine work(a)\ncommon x\nx = a\ncall copy\nend\n"
    text += "subroutine copy\ncommon x, y\ny = x\nend\n"
    assert lab.differs(text, "x = 0; call copy; x = a").outputs["y"].wrong


def test_threads_that_starve_each_other_are_no_mismatch(lab, monkeypatch):
    monkeypatch.setattr("psytrans.tools.verify.bench._LEAST_LIMIT", 1.0)
    monkeypatch.delenv("OMP_WAIT_POLICY")
    text = """\
    subroutine work(a)
      real :: a(9)
      character(9) :: policy
      call get_environment_variable("OMP_WAIT_POLICY", policy)
      policy = "passive"
      do while (policy /= "passive")
      end do
      do i = 1, 9
        a(i) = i
      end do
    end subroutine
    """

    def share_and_spin(tree):
        OMPParallelLoopTrans().apply(tree.walk(Loop)[-1])
        lab.replacing('policy = "passive"', "continue")(tree)

    monkeypatch.setattr("psytrans.tools.verify.trials._CROWD_RUNS", 0)
    assert lab.agrees(text, script=share_and_spin, size=9).agrees


SCRATCH = """\
subroutine work(a)
  real :: a(9), w({size})
  do i = 1, 9
    w(1) = i
    w(size(w)) = a(i)
    a(i) = w(1) + w(size(w))
  end do
end subroutine
"""


@pytest.fixture
def small_stack(monkeypatch):
    monkeypatch.setattr("psytrans.tools.verify.process.USERS_STACK_LIMIT", 1 << 20)


@pytest.mark.parametrize("size", [200_000, 2_000_000], ids=["a thread's copy", "-fopenmp"])
def test_a_stack_that_is_too_small_only_now_is_a_mismatch(lab, small_stack, size):
    def share(tree):
        OMPParallelLoopTrans().apply(tree.walk(Loop)[0], force=True, force_private=["w"])

    report = lab.differs(SCRATCH.format(size=size), script=share, bisect=True)
    assert "on your stack" in report.comparison.failure
    assert report.steps == [1]


def test_an_original_that_needs_a_large_stack_gets_one(lab, small_stack):
    assert lab.agrees("recursive " + SCRATCH.format(size=2_000_000)).agrees


def test_a_log_that_was_made_to_be_reproducible_is_held_to_that(lab):
    text = "subroutine work(a)\nreal a(9)\ndo i = 1, 8\na(i) = a(i)*1.0000001\nend do\n"
    text += "do i = 1, 8\nb = a(i + 1)\na(i) = b\nend do\nend\n"
    tree = psytrans.read(lab.write("model.f90", text))
    with using_config(load_config(overrides={"reproducible": True})):
        fuse_wrongly(tree)
    log = lab.write("log.json", json.dumps(psytrans.record(tree)))
    assert lab.differs(text, replay=log, bisect=True).steps == [1]


@pytest.mark.parametrize(("wrong", "is_excused"), [(2, True), (900, False)])
def test_one_element_near_a_pole_does_not_excuse_the_rest(wrong, is_excused):
    comparison = Comparison(differences=[Difference("a", 1000, wrong)], instability=0.001)
    assert comparison.may_be_rounding == is_excused


def test_an_integer_that_must_not_be_zero_starts_as_something_else(lab):
    assert lab.agrees("subroutine work(a, k)\nif (k == 0) error stop\na = 2*a/k\nend\n").agrees


def test_the_named_file_hides_a_generated_copy_beside_it(lab):
    lab.write("generated.f90", GUARDED)
    main = "use m\nreal :: a(9) = 1, b(9)\ngain = 2\ncall work(a, b, 0.)\nprint *, b\nend"
    assert lab.agrees(GUARDED, driver=lab.write("main.f90", main)).agrees
