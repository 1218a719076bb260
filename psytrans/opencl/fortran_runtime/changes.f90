! Storing only those of some downloaded elements that differ from their twins.
module psytrans_changes
  use psytrans_system
  implicit none
  private
  public :: store_changes

contains

  subroutine store_changes(host, twin, staged, bytes, element)
    integer(long), intent(in) :: host, twin, staged, bytes, element
    integer(c_int64_t), pointer, contiguous :: own_long(:), old_long(:), new_long(:)
    integer(c_int32_t), pointer, contiguous :: own(:), old(:), new(:)
    integer(c_int8_t), pointer, contiguous :: own_bytes(:), old_bytes(:), new_bytes(:)
    integer(long) :: at
    if (bytes == 0) return
    if (all(mod([host, twin, staged, bytes, element], 8_long) == 0)) then
      call c_f_pointer(transfer(host, c_null_ptr), own_long, [bytes/8])
      call c_f_pointer(transfer(twin, c_null_ptr), old_long, [bytes/8])
      call c_f_pointer(transfer(staged, c_null_ptr), new_long, [bytes/8])
      do at = 1, bytes/8
        if (new_long(at) /= old_long(at)) own_long(at) = new_long(at)
      end do
    else if (all(mod([host, twin, staged, bytes, element], 4_long) == 0)) then
      call c_f_pointer(transfer(host, c_null_ptr), own, [bytes/4])
      call c_f_pointer(transfer(twin, c_null_ptr), old, [bytes/4])
      call c_f_pointer(transfer(staged, c_null_ptr), new, [bytes/4])
      do at = 1, bytes/4
        if (new(at) /= old(at)) own(at) = new(at)
      end do
    else
      call c_f_pointer(transfer(host, c_null_ptr), own_bytes, [bytes])
      call c_f_pointer(transfer(twin, c_null_ptr), old_bytes, [bytes])
      call c_f_pointer(transfer(staged, c_null_ptr), new_bytes, [bytes])
      do at = 1, bytes
        if (new_bytes(at) /= old_bytes(at)) own_bytes(at) = new_bytes(at)
      end do
    end if
  end subroutine
end module psytrans_changes
