"""Offloaded routines of every form, with the user's control flow around their kernels."""

import pytest

from psytrans.psyir import Loop
from psytrans.transformations import OpenCLTrans, OptionError, TransformationError

FLOW = {
    "while": "do while (a(2) < 40)\n a = a + 9\n if (a(3) > 20) cycle\n b = b + 1\nend do",
    "else if": "a = a + 9\nif (n < 0) then\n s = 0\nelse if (a(2) > 5) then\n b = a\nend if",
    "select": (
        "a = 2\nselect case (nint(a(1)))\ncase (2)\n b = a + b\ncase default\n s = 9\nend select"
    ),
    "bounds": "a = 3\ndo i = 1, nint(a(2))\n b(i) = 0\nend do\ns = i",
    "go to": (
        "k = 0\n10 a = a + 1\nk = k + 1\nif (k < 3) go to 10\n"
        "if (k > 0) go to 20\na = 0\n20 s = a(1)"
    ),
    "return": "do k = 1, 5\n a = a + 1\n if (k == 3) return\nend do",
    "return from a host loop": "a = a + 1\ndo k = 1, 5\n if (a(k) > 2) return\nend do\nb = 0",
    "one-line if": "if (n > 1) a = a + 1\nif (n > 2) s = a(2); b = b + s",
    "associate": (
        "associate (x => a(2:), y => b + 1)\n"
        " do i = 1, n - 1; x(i) = x(i) + y(i); end do\n s = x(2)\nend associate"
    ),
    "block": (
        "do k = 1, 2\n block\n  real(8) :: w(n)\n  w(1) = k\n  w(2:) = a(2:)\n"
        "  a = a + w\n end block\nend do"
    ),
    "concurrent": "a = a + 1\ndo concurrent (i = 1:n)\n b(i) = a(i)\nend do",
    "parallel do": (
        "a = a + 1\n!$omp parallel do\ndo i = 1, n\n b(i) = a(i)\nend do\n"
        "!$omp end parallel do\ns = b(2)"
    ),
    "stop": "a = a + 1\nprint *, a(1)\nb = a\nif (n > 0) stop",
    "namelist": "a = a + 1\nwrite (*, nml=group)",
    "read": "a = a + 1\ntext = '4 5'\nread (text, *) k, a(k)\nb = a",
}


@pytest.mark.parametrize("name", FLOW)
def test_control_flow_around_kernels(program, offload, name):
    local = "character(9) :: text\nnamelist /group/ a"
    built = offload(program(FLOW[name], real="a(n), b(n), s", local=local))
    assert built.checked().count("kernel") > 0
    assert built.checked(PSYTRANS_OFFLOAD="never").count("kernel") == 0


FIXED = """\
      PROGRAM MAIN
      COMMON /GRID/ U(6,5)
      DIMENSION V(6,5)
      DO 10 J = 1, 5
      DO 10 I = 1, 6
   10 V(I,J) = I + 10*J
      DO 20 K = 1, 3
      DO 20 J = 1, 5
      DO 20 I = 1, 6
      U(I,J) = K + V(I,J)
   20 CONTINUE
      DO 30 K = 1, 2
      CALL WORK(5, 6, V)
   30 V(K,K) = U(K,1)
      PRINT *, U, V, I, J
      END
      SUBROUTINE WORK(N, LDA, A)
      DIMENSION A(LDA,*)
      COMMON /GRID/ W(30)
      F(X) = 2*X
      DO 10 J = 1, N
         DO 10 I = 1, LDA
            A(I,J) = 2*A(I,J) + F(W(I))
   10 CONTINUE
      IF (N .GT. 0) GO TO 99
      W(1) = 0
   99 END
"""


def test_a_fixed_form_program_with_external_routines(source, offload, kind):
    built = offload(source(FIXED, "old.f"), kind, ("main",), flags=["-std=legacy"])
    assert built.checked().count("kernel", "work_a_kernel") == 2
    assert max(map(len, built.text.splitlines())) <= 72


def test_kernel_source_passes_through_the_preprocessor_untouched(source, offload):
    text = """
    #define long nonsense
    #define global 7
    program main
      real :: a(5) = 1
    #ifdef EXTRA
      real :: w(5)
    #endif
      do i = 1, 5
        a(i) = a(i)*i + a(i)*i + a(i)*i + a(i)*i + a(i)*i + a(i)*i
      end do
    #ifdef EXTRA
      w = a
      print *, w
    #endif
      print *, a
    end program
    """
    for flags in ([], ["-DEXTRA"]):
        built = offload(source(text, "it's \\ é.F90"), routines=["main"], flags=flags)
        assert built.checked().count("kernel") > 0


def test_variables_may_have_the_names_of_intrinsics_and_of_the_runtime(program, offload):
    body = (
        "do i = 0, size - 1\n w(i) = max + min + int + lbound + psy + psy_view\nend do\nprint *, w"
    )
    local = """
    integer :: size = 4, max = 1, min = 2, int = 3, lbound = 4, allocated, psy = 5, psy_view = 6
    real, allocatable :: w(:)
    """
    run = offload(program(f"allocate(w(0:3))\n{body}", local=local)).checked()
    assert run.count("kernel") == 1


@pytest.mark.parametrize("declared", ["type(point), allocatable :: p(:)", "type(point) :: p(-2:9)"])
def test_a_component_of_every_element_has_the_bounds_of_a_section(program, offload, declared):
    body = "allocate(p(-2:n))\n" * ("allocatable" in declared)
    body += "do i = 1, n\n a(i) = lbound(p%x, 1) + 100*ubound(p%x, 1)\nend do"
    case = program(body, real="a(n)", local=declared, module="type point\n real :: x\nend type")
    assert offload(case).checked().count("kernel") == 1


def test_absent_and_unallocated_variables_are_not_touched(program, offload, kind):
    contains = """
    subroutine add(x, extra, gain, s)
      real(8) :: x(:)
      real(8), optional, allocatable :: extra(:)
      real(8), optional :: gain
      type(state), optional :: s
      integer :: i
      do i = 1, size(x)
        if (present(gain)) x(i) = gain*x(i)
        if (present(extra)) then
          if (allocated(extra)) x(i) = x(i) + extra(i)
        end if
        if (present(s)) then
          if (associated(s%p)) x(i) = x(i) + s%p(i)
        end if
      end do
    end subroutine
    """
    body = """
    call add(a)
    call add(a, e, s=s)
    e = a
    allocate(s%p(n), source=2d0)
    call add(a, e, 2d0, s)
    """
    module = "type state\n real(8), pointer :: p(:) => null()\nend type"
    local = "real(8), allocatable :: e(:)\ntype(state) :: s"
    case = program(body, real="a(n)", module=module, local=local, contains=contains)
    assert offload(case, kind).checked().count("kernel", "add_x_kernel") == 3


LIBRARY = """
module physics
  real(8), {access} :: table(3) = [1, 2, 4]
contains
  pure real(8) function lookup(i)
    integer, intent(in) :: i
    lookup = table(1 + mod(i, 3))
  end function
end module
"""
USER = """
program main
  use physics, only: lookup
  real(8) :: a(9)
  do i = 1, 9
    a(i) = lookup(i)
  end do
  print *, a
end program
"""


@pytest.mark.parametrize(("access", "launches"), [("public", 1), ("private", 0)])
def test_a_callee_uses_the_data_of_another_module(source, offload, access, launches):
    case = source(USER, files={"physics.f90": LIBRARY.format(access=access)})
    built = offload(case, routines=["main"])
    assert built.checked().count("kernel") == launches
    assert ("cannot be named" in built.summary) == (not launches)


@pytest.mark.parametrize(
    ("body", "launches"),
    [
        ("do i = 1, m*step, step\n x(i) = 2*x(i)\nend do", 1),
        ("do i = 1, m\n m2 = m2 + nint(x(1 + (i - 1)*step))\nend do", 1),
        ("do i = 1, 1000\n if (i <= m) x(i) = i\nend do", 0),
    ],
)
def test_an_assumed_size_is_taken_only_from_certain_accesses(program, offload, body, launches):
    contains = (
        f"subroutine f(m, step, x)\ninteger :: m, step, i, m2 = 0\n"
        f"real(8) :: x(*)\n{body}\nprint *, m2\nend subroutine"
    )
    run = offload(program("call f(3, 3, a)", real="a(7)", contains=contains)).checked()
    assert min(run.count("kernel"), 1) == launches
    assert run.bytes("upload") <= 7 * 8


STAYS = {
    "user-directive": "!$omp parallel\n!$omp do\ndo i = 1, n; a(i) = 0; end do\n!$omp end parallel",
    "carried-dependence": "a(1:1) = pack(a, a > 9, [0d0])\ndo i = 2, n; a(i) = a(i-1); end do",
}


@pytest.mark.parametrize("code", STAYS)
def test_a_routine_with_no_kernel_keeps_its_text(program, offload, code):
    case = program(STAYS[code], real="a(n)")
    built = offload(case)
    assert built.text == case.source
    assert f"stays on the host [{code}]" in built.summary


def test_a_pure_routine_keeps_its_text(program, offload):
    pure = "pure subroutine clear(x)\n real(8), intent(out) :: x(:)\n x = 0\nend subroutine"
    built = offload(program("a = a + 1\ncall clear(a(2:3))\na = a + 1", real="a(n)", contains=pure))
    built.checked()
    assert built.text.count("call psy%enter") == 1


def test_recursion_and_array_results(program, offload, kind):
    contains = """
    recursive function grown(x, depth) result(y)
      real(8), intent(in) :: x(:)
      integer, intent(in) :: depth
      real(8) :: y(size(x)), w(size(x))
      w = x + depth
      if (depth > 0) w = grown(w, depth - 1)
      y = w + x
    end function
    """
    offload(program("a = a + 1\na = grown(a, 3)", real="a(n)", contains=contains), kind).checked()


def test_a_loop_on_the_host_calls_a_routine_that_launches(program, offload):
    contains = "subroutine column(x)\n real(8) :: x(:)\n x = x + 1\nend subroutine"
    body = "w = 1\ndo j = 1, 1\n call column(w(:,j))\nend do\ns = sum(w)"
    case = program(body, real="s", local="real(8) :: w(200000,n)", contains=contains)
    offload(case).checked(3, PSYTRANS_OFFLOAD="auto")


def test_a_script_offloads_one_loop_with_its_own_group_size(program, build):
    case = program(
        "do i = 1, n; a(i) = i; end do\ndo i = 1, n; b(i) = a(i); end do", real="a(n), b(n)"
    )
    OpenCLTrans().apply(case.routine().walk(Loop)[0], local_size=[4, 2], device_kind="gpu")
    assert case.output() == case.output()
    built = build(case)
    assert built.checked().count("kernel") == 1
    assert ", 8_8)" in built.text


def test_regions_of_one_routine_may_be_of_both_kinds(program, build):
    case = program("a = a + 1\nb = b + a\na = a*b", real="a(n), b(n)")
    for statement, kind in zip(case.routine().nodes, ("cpu", "gpu", "cpu"), strict=True):
        OpenCLTrans(device_kind=kind).apply(statement)
    assert build(case).checked().count("kernel") == 3


@pytest.mark.parametrize(
    ("body", "code"),
    [("do i = 2, n; a(i) = a(i-1); end do", "carried-dependence"), ("a(1) = 0", "no-loop")],
)
def test_a_region_with_no_kernel_is_refused(program, body, code):
    case = program(body, real="a(n)")
    with pytest.raises(TransformationError) as refusal:
        OpenCLTrans().apply(case.routine())
    assert refusal.value.code == code
    assert case.output() == case.source


@pytest.mark.parametrize(
    "options", [{"local_size": 0}, {"local_size": "8"}, {"device_kind": "tpu"}]
)
def test_bad_options_are_mistakes_in_the_script(program, options):
    with pytest.raises(OptionError):
        OpenCLTrans().apply(program("a = 0", real="a(n)").routine(), options)


AWKWARD = """\
module shapes\r
  implicit none\r
  type base\r
    real, allocatable :: v(:)\r
  contains\r
    procedure :: grow\r
  end type\r
  interface\r
    module subroutine work(a)\r
      real :: a(5)\r
    end subroutine\r
  end interface\r
contains\r
  subroutine grow(self)\r
    class(base) :: self\r
    self%v(:) = self%v + 1\r
  end subroutine\r
end module\r
submodule (shapes) details\r
contains\r
  module subroutine work(a)\r
    real :: a(5)\r
    class(base), allocatable :: s\r
    allocate(s); s%v = [1, 2, 3, 4, 5]\r
    a = a + s%v; s%v(:) = 2*a ! déjà\r
    !$ print *, a(2)\r
    call s%grow()\r
    select type (s)\r
    type is (base)\r
      s%v(:) = s%v + a\r
      print *, s%v(3)\r
    end select\r
    a = a + 1\r
    include 'show.inc'\r
    a = a + s%v\r
  end subroutine\r
end submodule\r
use shapes\r
real :: a(5) = 1\r
call work(a)\r
print *, a\r
end\r
"""


def test_objects_submodules_includes_and_conditional_lines(source, offload):
    case = source(AWKWARD, files={"show.inc": "print *, a\n"})
    built = offload(case)
    assert built.checked().count("kernel") >= 4
    assert "\n" not in built.text.replace("\r\n", "")


def test_a_sweep_is_one_launch_though_the_next_nest_uses_other_columns(program, offload):
    body = """
    do j = 2, n; do i = 1, n; a(i,j) = a(i,j) + a(i,j-1); end do; end do
    do j = 1, n; do i = 2, n; b(i,j) = a(i,j) - a(i-1,j); end do; end do
    """
    built = offload(program(body, real="a(n,n), b(n,n)"), "gpu", fuse=True)
    assert built.checked().count("kernel") == 2
