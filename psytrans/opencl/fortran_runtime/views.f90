! Where the elements of an array are in the host's memory.
module psytrans_views
  use psytrans_system
  implicit none
  private
  public :: psy_view, psy_elements, psy_run, address_of, is_dense, bytes_in, hull, meet, covers, &
            joined_with, may_share_elements, same_elements, boxed, rows_of, row_address, next_index

  integer, parameter, public :: max_rank = 7

  type, public :: view
    integer :: rank = 0
    ! The address and size of the first element. The size is 0 if there are no elements.
    integer(long) :: first = 0, element = 0
    ! Strides are in bytes.
    integer(long) :: lower(max_rank) = 1, extent(max_rank) = 0, stride(max_rank) = 0
  end type

  ! The bytes from `low` up to, but not including, `high`.
  type, public :: span
    integer(long) :: low = 0, high = 0
  end type

  ! Evenly spaced runs of bytes, in evenly spaced slices, as OpenCL can copy in one command.
  type, public :: rows
    integer(long) :: first = 0, width = 0, count(2) = 1, pitch(2) = 0
  end type

  interface psy_view
    module procedure view_0, view_1, view_2, view_3, view_4, view_5, view_6, view_7
  end interface

contains

  ! It is 0 for a structure or a string, of whose arrays kernels use only the bounds.
  integer(long) function address_of(x)
    class(*), target :: x
    type(c_ptr) :: address
    ! flang warns of C_LOC on a logical that is not C's, so those go through an implicit interface.
    procedure(), pointer :: untyped
    untyped => first_byte
    address = c_null_ptr
    select type (x)
    type is (integer(c_int64_t))
      address = c_loc(x)
    type is (integer(c_int32_t))
      address = c_loc(x)
    type is (integer(c_int16_t))
      address = c_loc(x)
    type is (integer(c_int8_t))
      address = c_loc(x)
    type is (real(c_double))
      address = c_loc(x)
    type is (real(c_float))
      address = c_loc(x)
    type is (complex(c_double))
      address = c_loc(x)
    type is (complex(c_float))
      address = c_loc(x)
    type is (logical(c_int64_t))
      call untyped(x, address)
    type is (logical(c_int32_t))
      call untyped(x, address)
    type is (logical(c_int16_t))
      call untyped(x, address)
    type is (logical(c_int8_t))
      address = c_loc(x)
    end select
    address_of = transfer(address, address_of)
  end function

  subroutine first_byte(x, address)
    integer(c_int8_t) :: x
    type(c_ptr), intent(out) :: address
    address = byte_address(x)
  end subroutine

  type(c_ptr) function byte_address(x)
    integer(c_int8_t), target :: x
    byte_address = c_loc(x)
  end function

  ! `second` is the subscript of each dimension's second element, or of its last if it has fewer.
  subroutine set_shape(v, extent, second, lower)
    type(view), intent(inout) :: v
    integer(long), intent(in) :: extent(:)
    integer(long), intent(out) :: second(:)
    integer(long), intent(in), optional :: lower(:)
    v%rank = size(extent)
    ! gfortran gives an empty array of this sort a negative extent.
    v%extent(:v%rank) = max(extent, 0_long)
    if (present(lower)) v%lower(:v%rank) = lower
    second = min(v%extent(:v%rank), 2_long)
  end subroutine

  subroutine locate(v, first, a, b, c, d, e, f, g)
    type(view), intent(inout) :: v
    class(*), target :: first
    class(*), target, optional :: a, b, c, d, e, f, g
    v%first = address_of(first)
    v%element = storage_size(first)/8
    if (present(a)) v%stride(1) = address_of(a) - v%first
    if (present(b)) v%stride(2) = address_of(b) - v%first
    if (present(c)) v%stride(3) = address_of(c) - v%first
    if (present(d)) v%stride(4) = address_of(d) - v%first
    if (present(e)) v%stride(5) = address_of(e) - v%first
    if (present(f)) v%stride(6) = address_of(f) - v%first
    if (present(g)) v%stride(7) = address_of(g) - v%first
  end subroutine

  ! A view from the first element and its neighbour in each dimension. This is for pointers and
  ! for components such as `particles%mass`, which gfortran does not pass in place.
  type(view) function psy_elements(lower, upper, first, a, b, c, d, e, f, g) result(v)
    integer(long), intent(in) :: lower(:), upper(:)
    class(*), target :: first
    class(*), target, optional :: a, b, c, d, e, f, g
    v%rank = size(lower)
    v%lower(:v%rank) = lower
    v%extent(:v%rank) = upper - lower + 1
    call locate(v, first, a, b, c, d, e, f, g)
  end function

  ! So many elements, from one onwards.
  type(view) function psy_run(first, count) result(v)
    class(*), target :: first
    integer(long), intent(in) :: count
    if (count <= 0) return
    call locate(v, first)
    v%rank = 1
    v%extent(1) = count
    v%stride(1) = v%element
  end function

  type(view) function view_0(a) result(v)
    class(*), target :: a
    call locate(v, a)
  end function

  type(view) function view_1(a, lower) result(v)
    class(*), target :: a(:)
    integer(long), intent(in), optional :: lower(:)
    integer(long) :: k(1)
    call set_shape(v, shape(a, long), k, lower)
    if (any(k == 0)) return
    call locate(v, a(1), a(k(1)))
  end function

  type(view) function view_2(a, lower) result(v)
    class(*), target :: a(:,:)
    integer(long), intent(in), optional :: lower(:)
    integer(long) :: k(2)
    call set_shape(v, shape(a, long), k, lower)
    if (any(k == 0)) return
    call locate(v, a(1,1), a(k(1),1), a(1,k(2)))
  end function

  type(view) function view_3(a, lower) result(v)
    class(*), target :: a(:,:,:)
    integer(long), intent(in), optional :: lower(:)
    integer(long) :: k(3)
    call set_shape(v, shape(a, long), k, lower)
    if (any(k == 0)) return
    call locate(v, a(1,1,1), a(k(1),1,1), a(1,k(2),1), a(1,1,k(3)))
  end function

  type(view) function view_4(a, lower) result(v)
    class(*), target :: a(:,:,:,:)
    integer(long), intent(in), optional :: lower(:)
    integer(long) :: k(4)
    call set_shape(v, shape(a, long), k, lower)
    if (any(k == 0)) return
    call locate(v, a(1,1,1,1), a(k(1),1,1,1), a(1,k(2),1,1), a(1,1,k(3),1), a(1,1,1,k(4)))
  end function

  type(view) function view_5(a, lower) result(v)
    class(*), target :: a(:,:,:,:,:)
    integer(long), intent(in), optional :: lower(:)
    integer(long) :: k(5)
    call set_shape(v, shape(a, long), k, lower)
    if (any(k == 0)) return
    call locate(v, a(1,1,1,1,1), a(k(1),1,1,1,1), a(1,k(2),1,1,1), a(1,1,k(3),1,1), &
                a(1,1,1,k(4),1), a(1,1,1,1,k(5)))
  end function

  type(view) function view_6(a, lower) result(v)
    class(*), target :: a(:,:,:,:,:,:)
    integer(long), intent(in), optional :: lower(:)
    integer(long) :: k(6)
    call set_shape(v, shape(a, long), k, lower)
    if (any(k == 0)) return
    call locate(v, a(1,1,1,1,1,1), a(k(1),1,1,1,1,1), a(1,k(2),1,1,1,1), a(1,1,k(3),1,1,1), &
                a(1,1,1,k(4),1,1), a(1,1,1,1,k(5),1), a(1,1,1,1,1,k(6)))
  end function

  type(view) function view_7(a, lower) result(v)
    class(*), target :: a(:,:,:,:,:,:,:)
    integer(long), intent(in), optional :: lower(:)
    integer(long) :: k(7)
    call set_shape(v, shape(a, long), k, lower)
    if (any(k == 0)) return
    call locate(v, a(1,1,1,1,1,1,1), a(k(1),1,1,1,1,1,1), a(1,k(2),1,1,1,1,1), &
                a(1,1,k(3),1,1,1,1), a(1,1,1,k(4),1,1,1), a(1,1,1,1,k(5),1,1), &
                a(1,1,1,1,1,k(6),1), a(1,1,1,1,1,1,k(7)))
  end function

  pure integer(long) function bytes_in(v)
    type(view), intent(in) :: v
    bytes_in = v%element*product(v%extent(:v%rank))
  end function

  pure logical function is_dense(v)
    type(view), intent(in) :: v
    integer(long) :: dense
    integer :: d
    dense = v%element
    is_dense = .true.
    do d = 1, v%rank
      if (v%extent(d) > 1 .and. v%stride(d) /= dense) is_dense = .false.
      dense = dense*v%extent(d)
    end do
  end function

  pure type(span) function hull(v)
    type(view), intent(in) :: v
    integer :: d
    hull = span(v%first, v%first + v%element)
    do d = 1, v%rank
      hull%low = hull%low + min(0_long, (v%extent(d) - 1)*v%stride(d))
      hull%high = hull%high + max(0_long, (v%extent(d) - 1)*v%stride(d))
    end do
    if (v%element == 0) hull = span()
  end function

  elemental logical function meet(a, b)
    type(span), intent(in) :: a, b
    meet = max(a%low, b%low) < min(a%high, b%high)
  end function

  elemental logical function covers(a, b)
    type(span), intent(in) :: a, b
    covers = a%low <= b%low .and. b%high <= a%high
  end function

  pure type(span) function joined_with(a, b)
    type(span), intent(in) :: a, b
    joined_with = span(min(a%low, b%low), max(a%high, b%high))
    if (a%high <= a%low) joined_with = b
    if (b%high <= b%low) joined_with = a
  end function

  pure logical function same_elements(a, b)
    type(view), intent(in) :: a, b
    same_elements = a%first == b%first .and. a%element == b%element .and. &
                    all(a%extent == b%extent) .and. all(a%stride == b%stride)
  end function

  ! Interleaved arrays, such as two components of one array of structures, share none.
  pure logical function may_share_elements(a, b)
    type(view), intent(in) :: a, b
    integer(long) :: period, shift
    integer :: d
    may_share_elements = meet(hull(a), hull(b))
    if (.not. may_share_elements) return
    period = 0
    do d = 1, max_rank
      if (a%extent(d) > 1) period = common_divisor(period, a%stride(d))
      if (b%extent(d) > 1) period = common_divisor(period, b%stride(d))
    end do
    if (period == 0) return
    shift = modulo(b%first - a%first, period)
    may_share_elements = shift < a%element .or. shift + b%element > period
  end function

  pure integer(long) function common_divisor(a, b)
    integer(long), intent(in) :: a, b
    integer(long) :: rest, next
    common_divisor = abs(a)
    rest = abs(b)
    do while (rest /= 0)
      next = mod(common_divisor, rest)
      common_divisor = rest
      rest = next
    end do
  end function

  ! The part of an array within a box, which gives each dimension's least and greatest subscript.
  pure type(view) function boxed(v, box)
    type(view), intent(in) :: v
    integer(long), intent(in), optional :: box(:)
    integer(long) :: low, high
    integer :: d
    boxed = v
    if (.not. present(box)) return
    do d = 1, v%rank
      low = max(box(2*d - 1), v%lower(d))
      high = min(box(2*d), v%lower(d) + v%extent(d) - 1)
      if (high < low) then
        boxed = view()
        return
      end if
      boxed%first = boxed%first + (low - v%lower(d))*v%stride(d)
      boxed%extent(d) = high - low + 1
    end do
  end function

  ! A view's elements as rows. The width is 0 if they are not that regular.
  pure type(rows) function rows_of(v) result(r)
    type(view), intent(in) :: v
    integer :: d, level
    r = rows(v%first, v%element)
    level = 0
    do d = 1, v%rank
      if (v%extent(d) == 1) cycle
      if (level == 0 .and. v%stride(d) == r%width) then
        r%width = r%width*v%extent(d)
      else if (v%stride(d) < max(r%width, maxval(r%pitch*r%count)) .or. level == 2) then
        r%width = 0
        return
      else
        level = level + 1
        r%count(level) = v%extent(d)
        r%pitch(level) = v%stride(d)
      end if
    end do
    if (level == 2) then
      if (mod(r%pitch(2), r%pitch(1)) /= 0) r%width = 0
    end if
  end function

  ! Rows are numbered from 0.
  pure integer(long) function row_address(r, row)
    type(rows), intent(in) :: r
    integer(long), intent(in) :: row
    row_address = r%first + mod(row, r%count(1))*r%pitch(1) + row/r%count(1)*r%pitch(2)
  end function

  ! Steps an element's address, and its subscripts counted from 0, in Fortran's order.
  pure subroutine next_index(v, index, address)
    type(view), intent(in) :: v
    integer(long), intent(inout) :: index(max_rank), address
    integer :: d
    do d = 1, v%rank
      index(d) = index(d) + 1
      address = address + v%stride(d)
      if (index(d) < v%extent(d)) return
      address = address - index(d)*v%stride(d)
      index(d) = 0
    end do
  end subroutine
end module psytrans_views
