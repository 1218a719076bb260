! Arrays that stay on the device between calls from code that is not offloaded.
module psytrans_kept
  use psytrans_system
  use psytrans_views
  use psytrans_pool
  use psytrans_parked
  use psytrans_workers
  implicit none
  private
  public :: psytrans_allocate, psytrans_fetch, psytrans_free, psy_will_use, psy_wrote

contains

  ! Memory for an array of `mold`'s type. While its values are only on the device, the host
  ! cannot touch it: any attempt is a segmentation fault.
  type(c_ptr) function psytrans_allocate(mold, extents) result(memory)
    class(*), intent(in) :: mold
    integer, intent(in) :: extents(:)
    type(worker), pointer :: own
    integer(long) :: bytes, page, address
    own => this_worker()
    page = c_page_size()
    bytes = max(1_long, product(int(max(extents, 0), long)))*(storage_size(mold, long)/8)
    address = host_memory(own%queue, (bytes + page - 1)/page*page)
    own%kept = [own%kept, span(address, address + bytes)]
    memory = transfer(address, memory)
  end function

  ! Lets the host use such an array, until it is next passed to an offloaded routine.
  subroutine psytrans_fetch(memory, read_only)
    type(c_ptr), intent(in) :: memory
    logical, intent(in), optional :: read_only
    type(worker), pointer :: own
    logical :: is_written
    own => this_worker()
    is_written = .true.
    if (present(read_only)) is_written = .not. read_only
    call own%on_host(kept_at(own, memory), is_written)
    call own%release_all(work_arrays_too=.false.)
  end subroutine

  subroutine psytrans_free(memory)
    type(c_ptr), intent(in) :: memory
    type(worker), pointer :: own
    type(view) :: array
    own => this_worker()
    array = kept_at(own, memory)
    call own%release(array, discards=.true.)
    own%kept = pack(own%kept, own%kept%low /= array%first)
    call free_bytes(array%first)
  end subroutine

  ! For a library's hooks: it is about to read, and may write, the part of an array within a box.
  ! Outside an exchange, other code may use the rest.
  subroutine psy_will_use(array, box)
    type(view), intent(in) :: array
    integer, intent(in) :: box(:)
    type(worker), pointer :: own
    type(view) :: part
    own => this_worker()
    part = boxed(array, int(box, long))
    if (own%is_exchanging) then
      call own%on_host(part, is_written=.true.)
    else if (visit(hull(array), merge(prot_read, prot_read_write, same_elements(part, array)))) then
      continue
    end if
  end subroutine

  ! Outside an exchange, a write to a parked array has been noticed already.
  subroutine psy_wrote(array, box)
    type(view), intent(in) :: array
    integer, intent(in) :: box(:)
    type(worker), pointer :: own
    own => this_worker()
    if (own%is_exchanging) call own%host_wrote(boxed(array, int(box, long)))
  end subroutine

  type(view) function kept_at(own, memory) result(array)
    type(worker), intent(in) :: own
    type(c_ptr), intent(in) :: memory
    integer :: at
    array%first = transfer(memory, array%first)
    do at = 1, size(own%kept)
      if (own%kept(at)%low == array%first) array%element = own%kept(at)%high - array%first
    end do
    if (array%element > 0) return
    call say('psytrans: this memory did not come from psytrans_allocate on this thread')
    error stop 1
  end function
end module psytrans_kept
