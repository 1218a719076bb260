"""Every way in which a routine shares data with its caller is loaded and compared."""

import numpy as np
import pytest

from psytrans.tools.verify import VerifyError


def wrong_places(report):
    return {row.place for row in report.outputs.values() if row.wrong}


KINDS = """
subroutine work(n, a, b, c, i1, i8, flag, flags, wide, word, by_value, maybe)
  integer :: n
  real :: a(-2:, 0:)
  double precision :: b(0:n, *)
  complex(8) :: c(size(a, 1) + 1)
  integer(1), intent(out) :: i1
  integer(8) :: i8(n)
  logical, intent(out) :: flag
  logical(1) :: flags(n)
  real(10) :: wide
  character(*) :: word
  real, value :: by_value
  real, optional :: maybe(:)
  a = 2*a + by_value
  b(:, 2) = 1
  c = c*c
  i1 = len(word)
  i8 = i8*2_8**40
  flag = present(maybe)
  flags = .not. flags
  wide = wide/3
  word(1:1) = 'x'
end subroutine
"""


def test_an_external_routine_with_every_kind_of_argument(lab):
    spoil = """
        a(-2, 3) = 0; b(0, 2) = 0; c(6) = conjg(c(6)); i1 = 0; i8(2) = i8(2) + 1
        flag = .not. flag; flags(3) = .not. flags(3); wide = 0; word(2:2) = 'y'; maybe(1) = 0
    """
    report = lab.differs(KINDS, spoil, size={"n": 4, "a": (5, 4)}, values={"word": "abc"})
    assert wrong_places(report) == {
        *("a(-2,3)", "b(0,2)", "c(6)", "i1", "i8(2)", "flag", "flags(3)", "wide", "word"),
        "maybe(1)",
    }
    shown = {name: row.original for name, row in report.outputs.items()}
    assert (shown["i1"], shown["flag"], shown["word"]) == ("3", ".true.", "'xbc'")


def test_an_optional_argument_can_be_absent(lab):
    report = lab.differs(KINDS, "flag = .true.", values={"maybe": None})
    assert report.outputs["flag"].original == ".false."


MODULE = """
module state
  implicit none
  private
  public :: bump
  real(8), allocatable :: total(:)
  integer :: visits = 5
contains
  subroutine bump(x)
    real(8) :: x
    visits = visits + 1
    total(1) = total(1) + x
  end subroutine
end module
"""
USER = """
module model
  use state
  implicit none
  private
  integer :: nx
  real(8), protected :: field(0:3)
  real(8), allocatable :: made(:)
  real(8), pointer :: view(:, :) => null()
contains
  subroutine work(a)
    real(8) :: a(nx)
    allocate (made(-1:nx))
    made = sum(view)
    field = 2*field
    call bump(a(nx))
  end subroutine
end module
"""


def test_private_module_variables_here_and_in_other_files(lab):
    lab.write("lib/anything.f90", MODULE)
    spoil = "call bump(1d0); made(-1) = 0; field(0) = 0"
    report = lab.differs(USER, spoil, include_dirs=["lib"], size={"nx": 3, "view": [(0, 1), 2]})
    assert wrong_places(report) == {"total(1)", "visits", "made(-1)", "field(0)"}
    assert report.outputs["visits"].original == "6"
    assert report.outputs["made"].compared == 5


def test_allocation_and_bounds_are_compared(lab):
    text = """
        subroutine work(a, b, c)
          real, allocatable, intent(out) :: a(:), b(:)
          real, allocatable :: c(:)
          allocate (a(0:2), b(2), source=c(1))
        end subroutine
    """
    report = lab.differs(text, "deallocate (a, b, c); allocate (a(3))")
    found = {name: (row.original, row.transformed) for name, row in report.outputs.items()}
    assert found == {
        "a": ("bounds (0:2)", "bounds (1:3)"),
        "b": ("bounds (1:2)", "unallocated"),
        "c": ("bounds (1:37)", "unallocated"),
    }


TYPES = """
module types
  type base
    integer :: n
  end type
  type cell
    real :: x(0:2), mass
    character(3) :: tag
    integer, allocatable :: ids(:, :)
  end type
  type, extends(base) :: grid
    real(8), allocatable :: u(:, :)
    type(cell), allocatable :: cells(:)
    type(grid), pointer :: next => null()
    real(8) :: scale = 2
  end type
end module
module model
  use types, only: mesh => grid, cell
contains
  function work(g, v) result(last)
    class(mesh) :: g
    real :: v(g%n)
    type(cell) :: last
    g%u = g%scale*g%u
    g%cells(:)%x(1) = v(g%n)
    g%cells(4)%ids = g%cells(4)%ids + 1
    last = g%cells(2)
  end function
end module
"""


def test_structures_and_arrays_of_them(lab):
    spoil = "g%u(2, 1) = 0; g%cells(3)%x(0) = 7; last%mass = 0; g%cells(4)%tag = 'abc'"
    ids = np.arange(30).reshape(5, 2, 3)
    report = lab.differs(
        TYPES, f"{spoil}; g%cells(4)%ids(2, 3) = 0", size=5, inputs={"g%cells%ids": ids}
    )
    assert report.outputs["g%cells%ids"].original == "24"
    assert wrong_places(report) == {
        "g%u(2,1)",
        "g%cells(3)%x(0)",
        "work%mass",
        "g%cells(4)%tag",
        "g%cells(4)%ids(2,3)",
    }


FIXED = """\
      FUNCTION WORK(N, A)
      DIMENSION A(N)
      INCLUDE 'block.inc'
      CALL OTHER(A(N))
      WORK = A(1) + SUMS(2)
      END
      READ *, N
      END
"""


def test_fixed_form_with_common_and_routines_in_other_files(lab):
    (lab.folder / "block.inc").write_text("      COMMON /ACC/ SUMS(0:2), KOUNT\n")
    lab.write("lib/a.f", "      SUBROUTINE OTHER(X)\n      CALL LAST(X)\n      END\n")
    lab.write(
        "lib/b.f",
        "      SUBROUTINE LAST(X)\n      COMMON /ACC/ SUMS(0:2), KOUNT\n"
        "      SUMS(0) = X\n      END\n",
    )
    report = lab.differs(FIXED, "sums(0) = 9; work = 0", name="old.f", include_dirs="lib", size=3)
    assert wrong_places(report) == {"sums(0)", "work"}


def test_a_fixed_form_module_and_a_submodule(lab):
    lab.write(
        "lib/maths.f90",
        """
        module maths
          real :: gain; interface
            module subroutine twice(x)
              real :: x
            end subroutine
          end interface; end module
        """,
    )
    lab.write(
        "lib/maths_body.f90",
        """
        submodule (maths) body
        contains
          module procedure twice
            x = 2*x
          end procedure
        end submodule
        """,
    )
    text = (
        "      MODULE M\r\n      USE MATHS\r\n      CONTAINS\r\n      SUBROUTINE WORK(X)\r\n"
        "      CALL TWICE(X)\r\n      X = X*GAIN\r\n      END SUBROUTINE\r\n      END"
    )
    values = {"x": 1.5, "gain": 3}
    report = lab.differs(text, "x = 0", name="m.f", include_dirs="lib", values=values)
    assert report.outputs["x"].original == "9.0"


def test_macros_choose_the_types(lab):
    text = """
        subroutine work(x)
        #ifdef WIDE
          real(8) :: x
        #else
          real(4) :: x
        #endif
          x = kind(x) + OFFSET
        end subroutine
    """
    for defines, expected in [({"WIDE": "1", "OFFSET": "1"}, "9.0"), ({"OFFSET": "2"}, "6.0")]:
        report = lab.differs(text, "x = 0", name="model.F90", defines=defines)
        assert report.outputs["x"].original == expected


def test_flags_that_widen_default_reals(lab, monkeypatch):
    text = "subroutine work(x, y)\n real(4) :: y\n x = epsilon(x)\n y = epsilon(y)\nend\n"
    monkeypatch.setenv("FFLAGS", "-fdefault-real-8 -fdefault-double-8")
    outputs = lab.differs(text, "x = 0; y = 0").outputs
    assert (outputs["x"].error, outputs["y"].error) == (2.0**-52, 2.0**-23)
    monkeypatch.setenv("FFLAGS", "-fdefault-integer-8")
    with pytest.raises(VerifyError, match="--driver"):
        lab.agrees(text)


def test_integers_get_values_that_suit_their_use(lab):
    text = """
        subroutine work(lo, hi, first, m, pick, places, table, u, v)
          integer :: lo, hi, first, m, pick(lo:hi), places(m), i
          real :: table(-3:-1), u(lo - 1:hi), v(m)
          do i = first, hi
            u(i) = table(pick(i)) + u(i - 2)
          end do
          v(places) = -1
          if (any(v /= -1)) error stop
        end subroutine
    """
    assert "lo=1, hi=9, first=2, m=9" in lab.agrees(text, size=9).subject


SMOOTH = """
module m
  type grid
    real(8) :: dx, unused
  end type
  real(8) :: gain
contains
  subroutine work(n, g, u, v, total)
    integer :: n
    type(grid) :: g
    real(8), intent(in) :: u(n, 2)
    real(8), intent(out) :: v(n)
    real(8) :: total
    v(2:) = gain*g%dx*u(2:, 2)
    total = sum(u)
  end subroutine
end module
"""
GIVEN = {"N": 3, "g%dx": 0.5, "u": np.arange(6.0).reshape(3, 2), "m.gain": 4}


def test_inputs_from_a_file(lab):
    np.savez("in.npz", **GIVEN)
    report = lab.differs(SMOOTH, "v(3) = 0", inputs="in.npz")
    assert (report.outputs["v"].original, report.outputs["v"].wrong) == ("10.0", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"n": 3, "g": {"dx": 1}}}, "lack 'u'"),
        ({"inputs": GIVEN | {"u": np.ones((4, 2))}}, r"shape \(3, 2\) here"),
        ({"inputs": GIVEN | {"u": np.ones(6)}}, "rank 2"),
        ({"inputs": GIVEN | {"N": 2.5}}, "integer"),
        ({"inputs": GIVEN | {"totl": 1}}, "Did you mean 'total'"),
        ({"values": {"n": 2**40}}, "cannot hold"),
        ({"values": {"n": None}}, "not optional"),
        ({"values": {"g": 1}}, "structure"),
        ({"values": {"u": "lots"}}, "'lots'"),
        ({"values": {"u": (2, 1)}}, "range"),
        ({"values": {"u": "-1e308:1e308"}}, "range"),
        ({"values": {"n": (0, 2**70)}}, "range"),
        ({"size": {"n": 10**9}}, "smaller"),
        ({"routine": "other"}, "no routine 'other'"),
    ],
)
def test_bad_inputs_are_explained(lab, options, message):
    with pytest.raises(VerifyError, match=message):
        lab.agrees(SMOOTH, **options)


@pytest.mark.parametrize(
    "declaration",
    ["real, external :: x", "real(16) :: x", "class(*) :: x", "real :: x(..)", "real x[*]"],
)
def test_what_cannot_be_made_points_to_a_driver(lab, declaration):
    with pytest.raises(VerifyError, match=r"(?s)model.f90:2: .*'x'.*--driver"):
        lab.agrees(f"subroutine work(x, y)\n {declaration}\n y = 1\nend\n")


def test_values_are_written_as_in_fortran_and_give_bounds(lab):
    text = """
        subroutine work(z, is_on, word, ends, a, b)
          complex :: z
          logical :: is_on
          character(3) :: word
          integer :: ends(2)
          real :: a(ends(2)), b(size(a))
          if (is_on .or. word /= 'ab') error stop
          z = 2*z
          b = a
        end subroutine
    """
    values = {"z": "(1.5d0, -2)", "is_on": ".FALSE.", "word": "ab", "ends": [9, 4]}
    outputs = lab.differs(text, "z = 0", values=values).outputs
    assert (outputs["z"].original, outputs["b"].compared) == ("(3-4j)", 4)


def test_the_variables_of_a_type_bound_procedure_are_compared(lab):
    text = """
        module counters
          real :: total
          type counter
            real :: step
          contains
            procedure :: add
          end type
        contains
          subroutine add(self)
            class(counter) :: self
            total = total + self%step
          end subroutine
        end module
        subroutine work(c)
          use counters, only: counter
          type(counter) :: c
          call c%add()
        end subroutine
    """
    assert wrong_places(lab.differs(text, "call c%add()", routine="work")) == {"total"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subroutine work(x, *)\nx = 1\nend", "alternate return"),
        ("subroutine work(x)\ntype t\nsequence\nreal y\nend type\ntype(t) x\nend", "in a module"),
        ("subroutine work(x)\nx = 1\nend\nsubroutine other\nend", r"--routine \(work, other\)"),
        ("subroutine work(x, c)\ncharacter c\nx = ichar(c)\nend", "--set c=TEXT"),
        ("subroutine work(x)\nreal x(len_of(1))\nx = 1\nend", "cannot work out"),
    ],
)
def test_what_stands_in_the_way_of_a_call_is_named(lab, text, message):
    with pytest.raises(VerifyError, match=message):
        lab.agrees(text)


def test_the_seed_decides_the_values(lab):
    text = "subroutine work(x)\n x = 2*x\nend\n"
    first, again, other = (lab.differs(text, "x = 0", seed=n).outputs["x"] for n in (1, 1, 2))
    assert first == again != other
