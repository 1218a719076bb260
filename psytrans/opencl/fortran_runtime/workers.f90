! What each thread has of its own.
module psytrans_workers
  use psytrans_system
  use psytrans_device
  use psytrans_views
  use psytrans_table
  implicit none
  private
  public :: this_worker, reserve, declare, choose_program, set_argument

  type, public, extends(data_table) :: worker
    integer(long) :: thread = 0
    type(operand), allocatable :: operands(:)
    integer :: operand_count = 0
    type(psy_program), pointer :: program => null()
    ! OpenCL lets only one thread at a time set a kernel's arguments, so each has its own.
    integer(long), allocatable :: kernels(:)
    integer(long) :: kernel = 0
    integer(c_int) :: argument_count = 0
    logical :: is_handing_over = .false.
    ! Whether it is in a library call that says which elements it uses.
    logical :: is_exchanging = .false.
    ! How many tiny loops there have been since one of any size.
    integer :: tiny_loops = 0
    ! Some addresses of structures that are known to exist, since asking takes a system call.
    integer(long) :: structures(61) = 0
    ! The routines that have shown, by running, that they were offloaded.
    integer(long), allocatable :: known(:)
    type(worker), pointer :: next => null()
  end type

  ! PSYTRANS_OFFLOAD.
  character(6), public, protected :: policy = ''
  type(worker), pointer :: workers => null()

contains

  function this_worker() result(found)
    type(worker), pointer :: found
    integer(long) :: thread
    thread = c_thread()
    call lock()
    found => workers
    do while (associated(found))
      if (found%thread == thread) exit
      found => found%next
    end do
    if (.not. associated(found)) then
      allocate (found)
      allocate (found%copies(0), found%kept(0), found%lent(0), found%operands(0), found%kernels(0))
      allocate (found%known(0), found%inputs(0))
      found%thread = thread
      found%next => workers
      workers => found
      if (policy == '') call read_policy(found%queue)
    end if
    call unlock()
  end function

  subroutine read_policy(queue)
    type(command_queue), intent(in) :: queue
    character(256) :: text
    text = setting('PSYTRANS_OFFLOAD')
    if (text == '') text = 'auto'
    if (text /= 'auto' .and. text /= 'always' .and. text /= 'never') then
      call queue%fail("PSYTRANS_OFFLOAD must be auto, always or never, not '"//trim(text)//"'")
    end if
    policy = text(:len(policy))
  end subroutine

  subroutine reserve(own, number)
    type(worker), intent(inout) :: own
    integer, intent(in) :: number
    type(operand), allocatable :: larger(:)
    own%operand_count = max(own%operand_count, number)
    if (number <= size(own%operands)) return
    allocate (larger(2*number))
    larger(:size(own%operands)) = own%operands
    call move_alloc(larger, own%operands)
  end subroutine

  subroutine declare(own, number, name, mode, array, box)
    type(worker), intent(inout) :: own
    integer, intent(in) :: number, mode
    character(*), intent(in) :: name
    type(view), intent(in) :: array
    integer(long), intent(in), optional :: box(:)
    call reserve(own, number)
    own%operands(number)%whole = array
    own%operands(number)%part = boxed(array, box)
    own%operands(number)%name = name
    own%operands(number)%mode = mode
  end subroutine

  subroutine choose_program(own, describe)
    type(worker), intent(inout) :: own
    external :: describe
    integer :: missing
    if (associated(own%program)) then
      if (associated(own%program%describe, describe)) return
    end if
    own%program => program_of(describe)
    missing = own%program%kernels_before + size(own%program%kernels) - size(own%kernels)
    if (missing > 0) own%kernels = [own%kernels, spread(0_long, 1, missing)]
  end subroutine

  subroutine set_argument(own, value)
    type(worker), intent(inout) :: own
    class(*), intent(in), target :: value
    call own%queue%check(cl_set_argument(own%kernel, own%argument_count, &
                         storage_size(value, long)/8, address_of(value)), 'passing an argument')
    own%argument_count = own%argument_count + 1
  end subroutine
end module psytrans_workers
