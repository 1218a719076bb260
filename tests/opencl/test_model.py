"""What Python may pass to a loaded routine, and what it gets back."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import psytrans
from psytrans.analysis import RefusalError
from psytrans.opencl.arguments import ArgumentError
from psytrans.opencl.memory import RunError

SOURCE = """
module heat
  implicit none
  type field
    integer :: n
    real(8), allocatable :: v(:)
    real(8) :: total
  end type
  real(8) :: gain = 2
  real(8), allocatable :: history(:)
contains
  subroutine Step(n, U, v, residual)
    integer, intent(in) :: n
    real(8), intent(inout) :: u(0:n,3)
    real(8), intent(in) :: v(:,:)
    real(8), intent(out) :: residual
    integer :: i, j
    residual = 0
    do j = 1, 3
      do i = 0, n
        u(i,j) = u(i,j) + gain*v(i+1,j)
        residual = residual + u(i,j)
      end do
    end do
  end subroutine
  subroutine ramp(n, r, by)
    integer, intent(in) :: n
    integer, intent(out) :: r(n)
    integer, intent(in), optional :: by(:)
    integer :: i
    do i = 1, n
      r(i) = i
      if (present(by)) r(i) = i*by(i)
    end do
  end subroutine
  subroutine remember(n)
    integer :: n, i
    if (.not. allocated(history)) then
      allocate(history(0:n))
      do i = 0, n; history(i) = 0; end do
    end if
    do i = 0, n; history(i) = history(i) + i; end do
    gain = gain + 1
  end subroutine
  subroutine scale(f)
    type(field) :: f
    integer :: i
    do i = 1, f%n; f%v(i) = 2*f%v(i); end do
    f%total = f%v(1)
  end subroutine
  real(8) function dot(x, y)
    real(8) :: x(:), y(:)
    integer :: i
    if (size(x) /= size(y)) error stop 'sizes differ'
    dot = 0
    do i = 1, size(x); dot = dot + x(i)*y(i); end do
  end function
  subroutine noisy(x)
    real(8) :: x(3)
    integer :: i
    do i = 1, 3; x(i) = 0; end do
    read *, x
  end subroutine
  subroutine shifted(a, offset)
    real(8), target :: a(9)
    real(8), pointer :: p(:), q(:)
    integer :: offset, i
    p => a(offset+1:offset+4)
    q => a(1:4)
    do i = 1, 4; p(i) = q(i) + 1; end do
  end subroutine
end module
"""


@pytest.fixture
def model(device_kind):
    return psytrans.load(psytrans.parse(SOURCE), device_kind=device_kind)


def grid():
    return np.arange(15.0).reshape(5, 3)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        np.ascontiguousarray,
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(">f8"),
    ],
)
def test_any_layout_changes_in_place(model, arrange):
    u = arrange(grid())
    result = model.step(n=4, u=u, V=arrange(grid() ** 2))
    np.testing.assert_array_equal(u, grid() + 2 * grid() ** 2)
    assert result.residual == u.sum()
    assert result.U is u


def test_the_gaps_of_a_strided_array_stay_untouched(model):
    whole = np.zeros((10, 3))
    model.step(4, whole[::2], grid())
    assert not whole[1::2].any()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"m": 4}, "no argument 'm'"),
        ({"n": 4.0}, "'n' is a scalar of type integer"),
        ({"n": True}, "'n' is a scalar of type integer"),
        ({"n": 2**40}, "cannot hold"),
        ({"n": 5}, r"which is \(6, 3\) here"),
        ({"v": grid().astype("f4")}, "needs dtype float64"),
        ({"v": grid().ravel()}, "has rank 2"),
        ({"v": grid().tolist()}, "needs a NumPy array"),
        ({"v": None}, "not optional"),
    ],
)
def test_arguments_are_checked_before_anything_runs(model, change, words):
    u = grid()
    with pytest.raises(ArgumentError, match=words):
        model.step(**{"n": 4, "u": u, "v": grid()} | change)
    np.testing.assert_array_equal(u, grid())


def test_missing_read_only_and_overlapping_arguments_are_errors(model):
    u = grid()
    with pytest.raises(ArgumentError, match="needs the argument"):
        model.step(n=4, u=u)
    with pytest.raises(ArgumentError, match="share memory"):
        model.step(4, u, u)
    u.flags.writeable = False
    with pytest.raises(ArgumentError, match="read-only"):
        model.step(4, u, grid())


def test_one_array_can_be_read_twice(model):
    x = np.arange(5.0)
    assert model.dot(x[:4], x[1:]).dot == 20


def test_outputs_and_optional_arguments_can_be_left_out(model):
    assert model.ramp(3).r.tolist() == [1, 2, 3]
    assert model.ramp(3, by=np.int32([2, 2, 5])).r.tolist() == [2, 4, 15]


def test_module_variables_last_between_calls(model):
    model.remember(2)
    model.remember(2)
    assert (model.variables.gain, model.variables.history.tolist()) == (4, [0, 2, 4])
    model.variables.gain = 0
    assert model.step(4, grid(), grid()).residual == grid().sum()


def test_a_structure_is_an_object_with_attributes(model):
    field = SimpleNamespace(n=2, v=np.ones(3), total=0)
    model.scale(field)
    assert (field.v.tolist(), field.total) == ([2, 2, 1], 2)


def test_device_arrays_stay_on_the_device(model):
    u, v = model.to_device(grid()), model.to_device(grid())
    for _ in range(3):
        model.step(4, u, v)
    assert model.counts["uploads"] == 0
    assert model.counts["download bytes"] == 3 * 8
    np.testing.assert_array_equal(u.get(), 7 * grid())


@pytest.mark.parametrize(("offset", "expected"), [(1, [0, 1, 2, 3, 4]), (4, [0, 0, 0, 0, 1])])
def test_pointers_that_overlap_run_in_order(model, offset, expected):
    assert model.shifted(np.zeros(9), offset).a[:5].tolist() == expected


def test_stop_is_an_error_with_its_line(model):
    with pytest.raises(RunError, match=r":\d+: error stop 'sizes differ'"):
        model.dot(np.ones(2), np.ones(3))


def test_a_statement_that_python_cannot_run_is_named_before_anything_runs(model):
    x = np.ones(3)
    with pytest.raises(RefusalError, match=r"read \*, x"):
        model.noisy(x)
    assert x.all()


def test_an_unknown_routine_gets_a_suggestion(model):
    with pytest.raises(AttributeError, match="Did you mean 'step'"):
        model.stepp()


def test_loading_leaves_the_tree_as_it_was():
    tree = psytrans.parse(SOURCE)
    (kernel, _) = psytrans.load(tree).step.kernels
    assert (psytrans.write(tree), tree.log) == (SOURCE, [])
    assert kernel.lines == (19, 24)


def command(*words, cwd, **environment):
    return subprocess.run(
        [sys.executable, "-m", "psytrans", *words],
        cwd=cwd,
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


def test_the_run_command(tmp_path):
    (tmp_path / "heat.f90").write_text(SOURCE)
    np.savez(tmp_path / "in.npz", n=4, u=grid(), v=grid())
    words = ["run", "heat.f90", "--routine", "step", "--outputs", "out.npz", "--inputs"]
    assert command(*words, "in.npz", cwd=tmp_path).returncode == 0
    with np.load(tmp_path / "out.npz") as outputs:
        np.testing.assert_array_equal(outputs["u"], 3 * grid())
        assert outputs["residual"] == 3 * grid().sum()
    failed = command(*words, "heat.f90", cwd=tmp_path)
    assert (failed.returncode, "not a .npz file" in failed.stderr) == (1, True)
    misused = command(*words, "in.npz", "--script-kwargs", "n: 1", cwd=tmp_path)
    assert (misused.returncode, "needs a script" in misused.stderr) == (2, True)


def test_the_run_command_names_components_with_percent_signs(tmp_path):
    (tmp_path / "heat.f90").write_text(SOURCE)
    np.savez(tmp_path / "in.npz", **{"f%n": 2, "F%v": np.ones(3), "f%total": 0})
    words = ["run", "heat.f90", "--routine", "scale", "--inputs", "in.npz", "--outputs", "out.npz"]
    assert command(*words, cwd=tmp_path).returncode == 0
    with np.load(tmp_path / "out.npz") as outputs:
        assert (outputs["f%v"].tolist(), outputs["f%total"]) == ([2, 2, 1], 2)


def test_the_devices_command(tmp_path):
    assert "* " in command("devices", cwd=tmp_path).stdout
    assert "matches 'abacus'" in command("devices", cwd=tmp_path, PSYTRANS_DEVICE="abacus").stderr


def test_with_no_driver_the_message_says_how_to_get_one(tmp_path):
    done = command("devices", cwd=tmp_path, OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="")
    assert (done.returncode, "pocl-opencl-icd" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda m: m.scale(3), "needs a dict"),
        (lambda m: m.scale({"n": 1}), "lacks the component"),
        (lambda m: m.ramp(1, None, None, None), "takes 3 arguments"),
        (lambda m: m.ramp(1, N=2), "twice"),
        (lambda m: m.ramp(None), "not optional"),
        (lambda m: m.ramp(3, as_strided(np.zeros(1, "i4"), [3], [0])), "broadcast"),
        (lambda m: m.step(4, *[m.to_device(grid())] * 2), "share memory"),
        (lambda m: m.variables.loss, "no module has"),
        (lambda m: m.variables.__setitem__("heat.gain", "high"), "a scalar of type"),
        (lambda m: setattr(m, "gain", 3), "model.variables.gain"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(ArgumentError, match=words):
        mistake(psytrans.load(psytrans.parse(SOURCE)))


def test_a_callee_saves_its_values_and_a_function_may_give_a_structure():
    text = """
    module counting
      type tally
        integer :: calls
        complex :: sums(2)
      end type
    contains
      integer function next()
        integer, save :: calls = 0
        calls = calls + 1
        next = calls
      end function
      type(tally) function count_in(z)
        complex :: z
        count_in%calls = next()
        do i = 1, 2; count_in%sums(i) = i*z; end do
      end function
    end module
    """
    count_in = psytrans.load(psytrans.parse(text)).count_in
    assert count_in(1j).count_in["calls"] == 1
    tally = count_in(2 + 1j).COUNT_IN
    assert (tally["calls"], tally["sums"].tolist()) == (2, [2 + 1j, 4 + 2j])
