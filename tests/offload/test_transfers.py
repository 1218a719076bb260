"""What moves between the host and the device, and when."""

import pytest

SMOOTH = """
do t = 1, n
  do i = 2, 99
    b(i) = a(i-1) + a(i+1)
  end do
  do i = 2, 99
    a(i) = mod(b(i), 17d0)
  end do
  {host}
end do
"""


def smoothing(program, host="", **more):
    return program(SMOOTH.format(host=host), real="a(100), b(100), s", local="integer :: t", **more)


def test_a_time_loop_with_no_host_access_transfers_nothing(program, offload):
    built = offload(smoothing(program))
    few, many = built.checked(2), built.checked(20)
    assert many.count("kernel") == 40
    assert many.transfers == few.transfers == 3


def test_shared_memory_is_never_copied(program, offload):
    run = offload(smoothing(program, "a(1) = a(99)"), "cpu").checked(5)
    assert (run.count("kernel"), run.transfers) == (10, 0)


@pytest.mark.parametrize(
    "host", ["s = s + a(t+1)", "print *, a(50)", "write (*, *) t, a(t + 1), 'a(:)'"]
)
def test_reading_one_element_fetches_only_that(program, offload, host):
    built = offload(smoothing(program, host))
    few, many = built.checked(2), built.checked(12)
    assert many.bytes("download") - few.bytes("download") == 10 * 8
    assert many.bytes("upload") == few.bytes("upload")


def test_an_array_that_is_seldom_printed_is_seldom_fetched(program, offload):
    run = offload(smoothing(program, "if (mod(t, 5) == 0) print *, a")).checked(11)
    assert run.count("download", "a") == 3
    assert run.count("upload", "a") == 1


def test_changing_an_element_sends_only_that(program, offload):
    built = offload(smoothing(program, "a(1) = a(99); a(100) = a(2)"))
    few, many = built.checked(2), built.checked(12)
    assert many.bytes("upload") - few.bytes("upload") == 10 * 2 * 8


def test_the_edges_of_a_grid_move_as_strided_sections(program, offload):
    body = """
    do t = 1, n
      do k = 1, 5; do j = 1, 6; do i = 1, 20
        a(i,j,k) = mod(a(i,j,k) + i*j + t, 19d0)
      end do; end do; end do
      do k = 1, 5; do j = 1, 6
        print *, j
        a(1,j,k) = a(20,j,k) + 1
      end do; end do
      call halve(a(:,2,2:4))
    end do
    """
    halve = """
    pure subroutine halve(x)
      real(8), intent(inout) :: x(:,:)
      x(2,1) = x(3,3)/2
    end subroutine
    """
    case = program(body, real="a(20,6,5)", local="integer :: t", contains=halve)
    built = offload(case)
    few, many = built.checked(2), built.checked(3)
    assert many.bytes("upload") - few.bytes("upload") == (30 + 60) * 8


def test_a_host_loop_over_elements_gives_up_on_small_transfers(program, offload):
    body = """
    a = a + 1
    do j = 1, 300
      s = s + a(j)
      do i = 1, 2; b(i) = b(i) + s; end do
    end do
    """
    assert offload(program(body, real="a(300), b(2), s")).checked().count("download", "a") < 40


def test_only_the_part_that_a_kernel_uses_moves(program, offload):
    run = offload(program("a(:,3:4) = a(:,3:4) + b(:,5:6)", real="a(10,50), b(10,50)")).checked()
    assert (run.bytes("upload"), run.bytes("download")) == (2 * 160, 160)


def test_an_array_that_is_written_in_full_is_not_uploaded(program, offload):
    run = offload(program("a = 2*b", real="a(n,3), b(n,3)")).checked()
    assert (run.count("upload", "a"), run.count("download", "b")) == (0, 0)


@pytest.mark.parametrize(
    "body",
    [
        "do i = 1, n; if (b(i,1) > 0) a(i,1) = 1; end do",
        "do i = 1, n, 2; a(i,1) = 1; end do",
        "do i = 1, 3; a(2*i,1) = 1; end do",
        "do i = 1, 3; a(i,i) = 1; end do",
        "do j = 1, 3; do i = 1, j; a(i,j) = 1; end do; end do",
        "do j = 1, 3; do i = 2, n; a(i,j) = 1; end do; end do",
        "do i = 1, n; do j = 1, n - 7; a(i,1) = 1; end do; end do",
        "do i = 1, n; if (b(i,1) > 0) cycle; a(i,1) = 1; end do",
    ],
)
def test_elements_that_a_kernel_skips_keep_their_values(program, offload, body):
    offload(program(body, real="a(n,3), b(n,3)")).checked()


def test_a_patch_survives_a_fetch_of_a_filled_array(program, offload):
    body = "a = 2*b\na(3) = -1\ns = a(2)\nprint *, a(2:4)\nb = a + 1\na(5) = -2\nprint *, a"
    offload(program(body, real="a(20), b(20), s")).checked()


WORK = {
    "automatic": ("real(8) :: w(n)", "", ""),
    "fixed": ("real(8) :: w(7)", "", ""),
    "allocated": ("real(8), allocatable :: w(:)", "allocate(w(n))", "deallocate(w)"),
}


@pytest.mark.parametrize("sort", WORK)
def test_a_work_array_exists_only_on_the_device(program, offload, kind, sort):
    local, start, end = WORK[sort]
    body = f"{start}\nw(:) = 0\nw(2:) = a(2:)\na = a + w(n:1:-1)\n{end}"
    run = offload(program(body, real="a(n)", local=local), kind).checked()
    assert run.count("kernel") == 3
    assert run.count("upload", "w") + run.count("download", "w") == 0


def test_the_host_can_still_use_a_work_array(program, offload, kind):
    body = "w(1) = 5\nw(2:) = a(2:)\ns = w(3)\na = a + w\nprint *, w\nw(2) = 1\na = a*w"
    offload(program(body, real="a(n), s", local="real(8) :: w(n)"), kind).checked()


SCALE = """
subroutine scale(m, x, y)
  integer, intent(in) :: m
  real(8), intent(in) :: x(m)
  real(8), intent(inout) :: y(m)
  if (m == 0) return
  y = mod(y + 2*x, 13d0)
end subroutine
function total(x)
  real(8), intent(in) :: x(:)
  real(8) :: total
  total = sum(x)
end function
"""


def test_arrays_stay_on_the_device_between_offloaded_routines(program, offload):
    body = """
    do k = 1, n
      call scale(9, a(:,1), a(:,2))
      call scale(18, a, b)
      s = s + total(b(::1,1))
      if (s < 0) exit
    end do
    """
    built = offload(program(body, real="a(9,2), b(9,2), s", contains=SCALE))
    assert "keeps arrays on the device" in built.summary
    assert built.checked(3).transfers == built.checked(9).transfers


@pytest.mark.parametrize(
    "call",
    [
        "call scale(5, a(1:9:2), b)",
        "call scale(5, a, b(9:1:-2))",
        "call scale(9, a + 1, b)",
        "call scale(3, a([7, 2, 4]), b)",
        "p => a(::2); call scale(5, p, b)",
        "p => b(2:); call scale(5, a, p)",
        "call scale(4, a(2), b(5))",
        "s = total(a(::2)) + total(b)",
        "if (total(a) > 0) b(1) = 0",
    ],
)
def test_a_copy_made_by_the_compiler_holds_current_values(program, offload, kind, call):
    body = f"do k = 1, 3\n a = a + k\n b = b - a\n {call}\nend do"
    local = "target :: a, b\nreal(8), pointer :: p(:)"
    offload(program(body, real="a(9), b(9), s", local=local, contains=SCALE), kind).checked()


def test_unknown_code_sees_module_arrays(source, offload, kind):
    text = """
    module m
      real(8) :: g(9) = 1
    contains
      subroutine work(callback)
        external callback
        real(8) :: w(9)
        do k = 1, 3
          w = g + k
          g = 2*g
          call callback()
          g = g + w
        end do
      end subroutine
    end module
    subroutine look()
      use m
      print *, g
      g(2) = 0
      call work_again()
    end subroutine
    subroutine work_again()
      use m
      g = g + 1
    end subroutine
    program main
      use m
      external look
      call work(look)
      print *, g
    end program
    """
    run = offload(source(text), kind, routines=("work", "work_again")).checked()
    assert run.count("download", "w") == 0


def test_a_new_array_at_an_old_address_is_not_mistaken_for_the_old(program, offload, kind):
    body = """
    do k = 1, 4
      allocate(g(n), source=1d0*k)
      g = g + a
      a = a + g(n:1:-1)
      deallocate(g)
      h = [(1d0*k*i, i = 1, n)]
      h(:) = h + a
      a = a - h(n:1:-1)
      call move_alloc(h, g)
      a = a + g
      call renew(g)
      call scratch(a)
    end do
    """
    contains = """
    subroutine renew(x)
      real(8), allocatable, intent(out) :: x(:)
    end subroutine
    subroutine scratch(x)
      real(8) :: x(:)
      type box
        real(8), allocatable :: v(:)
      end type
      type(box) :: local
      allocate(local%v(size(x)), source=3d0)
      local%v(:) = local%v + x
      x = mod(x + local%v, 23d0)
    end subroutine
    """
    module = "real(8), allocatable :: g(:), h(:)"
    offload(program(body, real="a(n)", module=module, contains=contains), kind).checked()


def test_the_caller_sees_an_array_that_its_callee_allocates(program, offload):
    contains = """
    subroutine make(x, y)
      real(8), allocatable, intent(out) :: x(:)
      real(8) :: y(:)
      allocate(x(size(y)))
      x(:) = 2*y
    end subroutine
    """
    body = "do k = 1, 2\n call make(w, a)\n print *, w\nend do"
    case = program(body, real="a(n)", local="real(8), allocatable :: w(:)", contains=contains)
    assert offload(case).checked().count("kernel") == 2


def test_structures_strings_and_procedures_beside_kernels(program, offload):
    body = """
    allocate(cells(n), name); name = 'abc'; action => rank_of
    do i = 1, size(cells); cells(i)%id = i; end do
    associate (id => cells%id)
      id = id + 1
    end associate
    print *, cells(2)%id, name, action(a), rank_of(a)
    """
    module = "type cell\n integer :: id, other\nend type"
    local = """
    type(cell), allocatable :: cells(:)
    character(3), pointer :: name
    procedure(rank_of), pointer :: action
    """
    contains = """
    integer function rank_of(x)
      real(8) :: x(..), w(3)
      w = 1
      rank_of = rank(x) + nint(w(2))
    end function
    """
    case = program(body, real="a(n)", module=module, local=local, contains=contains)
    assert offload(case).checked().count("kernel") >= 2


def test_swapping_pointers_moves_nothing(program, offload):
    body = """
    p => a; q => b
    do k = 1, n
      do i = 2, 8
        q(i) = mod(p(i-1) + p(i+1), 11d0)
      end do
      r => p; p => q; q => r
    end do
    """
    local = "target :: a, b\nreal(8), pointer :: p(:), q(:), r(:)"
    built = offload(program(body, real="a(9), b(9)", local=local))
    assert built.checked(4).transfers == built.checked(9).transfers


def test_components_of_an_array_of_structures(program, offload, kind):
    body = """
    do i = 1, n; print *, i; cells(i) = cell(i, a(i), -i); end do
    mass => cells%mass
    do k = 1, 3
      do i = 1, n; cells(i)%speed = cells(i)%speed + cells(i)%mass; end do
      cells(2)%mass = cells(3)%speed
      do i = 1, n; mass(i) = mass(i) + k; end do
    end do
    print *, cells(:n)
    """
    module = "type cell\n integer :: id\n real(8) :: mass, speed\nend type"
    local = "type(cell), target :: cells(9)\nreal(8), pointer :: mass(:)"
    run = offload(program(body, real="a(n)", module=module, local=local), kind).checked()
    assert run.count("kernel") == 6


def test_a_host_loop_that_moves_a_pointer_sees_current_values(program, offload):
    body = "p => a\na = a + 1\nb = b + 2\ndo k = 1, 2\n print *, p(2)\n p => b\nend do"
    local = "target :: a, b\nreal(8), pointer :: p(:)"
    offload(program(body, real="a(n), b(n)", local=local)).checked()


def test_a_function_in_an_output_list_sees_all_that_follows_an_element(source, offload):
    text = """
    program work
      real :: a(9) = 0
      a = a + 1
      print *, third(a(2))
    end program
    function third(x)
      dimension x(3)
      third = x(3)
    end function
    """
    offload(source(text)).checked()


FIELDS = """
module fields
  real(8) :: source(50) = 1, seen = 0
contains
  subroutine work(u)
    real(8), intent(inout) :: u(50)
    do i = 1, 50; u(i) = mod(u(i) + source(i), 13d0); end do
    seen = seen + source(3)
  end subroutine
end module
"""
DRIVER = """
program work_steps
  use fields
  real(8) :: u(50) = 0
  read *, n
  do k = 1, n
    source = source + k
    call work(u)
  end do
  print *, u, seen
end program
"""


@pytest.mark.parametrize("is_offloaded", [True, False])
def test_arrays_stay_on_the_device_for_another_file_only_if_it_is_offloaded(
    source, offload, is_offloaded
):
    case = source(DRIVER, files={"fields.f90": FIELDS})
    if is_offloaded:
        case.files["fields.f90"] = offload(source(FIELDS + "end\n")).text.replace("\nend\n", "\n")
    built = offload(case, routines=["work_steps"])
    few, many = built.checked(3), built.checked(13)
    assert many.output == offload(source(FIELDS + DRIVER), routines=[]).run(13).output
    assert many.bytes("download") - few.bytes("download") == 10 * (8 if is_offloaded else 400)


def test_a_routine_copied_from_another_file_is_offloaded_too(source, offload):
    fields = FIELDS.replace("do i = 1, 50; u(i) = mod(u(i) + source(i), 13d0); end do", "u = u + 1")
    built = offload(source(DRIVER, files={"fields.f90": fields}), routines=["work_steps"])
    assert built.checked(3).count("kernel") == 6


def test_a_callee_may_read_past_the_column_that_it_is_passed(program, offload):
    contains = "subroutine show(x)\n real(8) :: x(*)\n print *, x(1), x(9)\nend subroutine"
    offload(program("a = a + 1\ncall show(a(:,1))", real="a(4,5)", contains=contains)).checked()


def test_an_array_that_was_only_read_in_earlier_calls_may_be_written(source, offload):
    text = """
    subroutine work(n, a, b, writes)
      real(8) :: a(n), b(n)
      logical :: writes
      do i = 1, n; b(i) = b(i) + a(i); end do
      a(2) = a(2) + 1
      if (writes) then
        do i = 1, n, 2; a(i) = -b(i); end do
      end if
    end
    real(8) :: a(40), b(40)
    a = [(i, i = 1, 40)]; b = 0
    do k = 1, 6; call work(40, a, b, mod(k, 3) == 0); end do
    print *, a, b
    end
    """
    run = offload(source(text)).checked()
    assert run.count("download", "a") == 4  # Each write fetches the twin, and then the result.
