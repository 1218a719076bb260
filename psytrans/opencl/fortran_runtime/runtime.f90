! What the output of `psytrans --opencl` calls. The names that start with psytrans_ are for
! programs to call too.
module psytrans_runtime
  use psytrans_system
  use psytrans_profile
  use psytrans_device
  use psytrans_views
  use psytrans_pages
  use psytrans_parked
  use psytrans_table
  use psytrans_workers
  use psytrans_kept
  implicit none
  private
  public :: psytrans_allocate, psytrans_fetch, psytrans_free
  public :: psy_frame, psy_program, psy_view, psy_elements, psy_run, psy_will_use, psy_wrote

  ! In a box, a subscript beyond any bound.
  integer(long), parameter, public :: psy_far = huge(0_long)

  ! One call of an offloaded routine.
  type psy_frame
    private
    type(worker), pointer :: own
    ! Whether the caller knows that arrays may still be on the device when the call returns.
    logical :: has_offloaded_caller
    logical :: knows_receives
    integer :: lent_before
  contains
    procedure :: enter, leave, knows, hand_over, passes, wait, flush, flush_all
    procedure :: host_reads, host_writes, release, fresh, forget, sends, receives
    procedure :: loses_track, completes, keeps_arrays, exchanges
    procedure :: inquires => inquires_of, reads => reads_from, writes => writes_to
    procedure :: fills => fills_in
    procedure :: leads, overlap, offloads, scratch, kernel, pass, launch, result, done
    procedure :: buffer, offset, lower, extent
    procedure, nopass :: compute_units, exists
  end type

  ! How many operations pay for a launch and the wait for it.
  integer(long), parameter :: least_operations = 4000000
  ! Fewer do if there are this many points, since their data is not in cache.
  integer(long), parameter :: many_points = 250000
  ! A loop of fewer operations is tiny. So many in a row cost more to launch than it costs to
  ! bring their arrays back. The second of each is for a CPU, from which that is cheap.
  integer(long), parameter :: tiny_operations(2) = [2000, 100000]
  integer, parameter :: most_tiny_loops(2) = [1000, 100]
  ! A driver's queue takes memory for every command that has not run.
  integer, parameter :: most_unfinished = 512

contains

  ! Calls and returns

  ! A routine that other files can call gives a number that stands for its name.
  subroutine enter(psy, routine)
    class(psy_frame), intent(out) :: psy
    integer(long), intent(in), optional :: routine
    type(worker), pointer :: own
    own => this_worker()
    psy%own => own
    if (present(routine)) then
      if (.not. psy%knows(routine)) own%known = [own%known, routine]
    end if
    psy%has_offloaded_caller = psy%own%is_handing_over
    psy%own%is_handing_over = .false.
    psy%knows_receives = .true.
    psy%lent_before = size(psy%own%lent)
  end subroutine

  subroutine leave(psy)
    class(psy_frame), intent(inout) :: psy
    type(worker), pointer :: own
    own => psy%own
    if (.not. psy%has_offloaded_caller) call psy%flush()
    ! The caller may read a clock next, or end the program.
    if (.not. psy%has_offloaded_caller) call psy%wait()
    own%is_keeping = .false.
    ! Under a bare SAVE, recursive calls share one frame.
    psy%has_offloaded_caller = .false.
    if (size(own%lent) > psy%lent_before) own%lent = own%lent(:psy%lent_before)
  end subroutine

  ! The arrays of this call stay on the device after it, where they can be parked.
  subroutine keeps_arrays(psy)
    class(psy_frame), intent(in) :: psy
    if (policy /= 'never') psy%own%is_keeping = is_keeper()
  end subroutine

  ! Brackets a library call that announces all its uses of arrays: see `psy_will_use`.
  subroutine exchanges(psy, begins)
    class(psy_frame), intent(in) :: psy
    logical, intent(in) :: begins
    psy%own%is_exchanging = begins
  end subroutine

  pure logical function knows(psy, routine)
    class(psy_frame), intent(in) :: psy
    integer(long), intent(in) :: routine
    knows = any(psy%own%known == routine)
  end function

  ! The next routine to be entered may leave its arrays on the device.
  subroutine hand_over(psy)
    class(psy_frame), intent(in) :: psy
    psy%own%is_handing_over = .true.
  end subroutine

  ! The compiler will pass a copy of this array if it has gaps.
  subroutine passes(psy, array)
    class(psy_frame), intent(in) :: psy
    type(view), intent(in) :: array
    if (is_dense(array)) return
    call psy%own%release(array)
    psy%own%is_handing_over = .false.
  end subroutine

  subroutine wait(psy)
    class(psy_frame), intent(in) :: psy
    call psy%own%queue%finish()
  end subroutine

  subroutine flush(psy)
    class(psy_frame), intent(in) :: psy
    call psy%own%release_all(work_arrays_too=.false.)
  end subroutine

  subroutine flush_all(psy)
    class(psy_frame), intent(in) :: psy
    call psy%own%release_all(work_arrays_too=.true.)
  end subroutine

  ! What the host's next statement does with an array, or with the part within a box

  subroutine host_reads(psy, array, box)
    class(psy_frame), intent(in) :: psy
    type(view), intent(in) :: array
    integer(long), intent(in), optional :: box(:)
    call psy%own%on_host(boxed(array, box), is_written=.false.)
  end subroutine

  subroutine host_writes(psy, array, box)
    class(psy_frame), intent(in) :: psy
    type(view), intent(in) :: array
    integer(long), intent(in), optional :: box(:)
    call psy%own%on_host(boxed(array, box), is_written=.true.)
  end subroutine

  subroutine release(psy, array)
    class(psy_frame), intent(in) :: psy
    type(view), intent(in) :: array
    call psy%own%release(array)
  end subroutine

  subroutine fresh(psy, array)
    class(psy_frame), intent(in) :: psy
    type(view), intent(in) :: array
    if (policy /= 'never') call psy%own%add_work_array(array)
  end subroutine

  subroutine forget(psy, array)
    class(psy_frame), intent(in) :: psy
    type(view), intent(in) :: array
    call psy%own%release(array, discards=.true.)
  end subroutine

  subroutine sends(psy, array, box)
    class(psy_frame), intent(in) :: psy
    type(view), intent(in) :: array
    integer(long), intent(in), optional :: box(:)
    call psy%own%lend(boxed(array, box), is_written=.false.)
  end subroutine

  subroutine receives(psy, array, box)
    class(psy_frame), intent(in) :: psy
    type(view), intent(in) :: array
    integer(long), intent(in), optional :: box(:)
    call psy%own%lend(boxed(array, box), is_written=.true.)
  end subroutine

  ! A receive is about to start whose buffer could not be named.
  subroutine loses_track(psy)
    class(psy_frame), intent(inout) :: psy
    psy%knows_receives = .false.
  end subroutine

  subroutine completes(psy)
    class(psy_frame), intent(in) :: psy
    if (.not. psy%knows_receives) call psy%flush()
    call psy%own%reclaim()
  end subroutine

  ! The arrays of the next loop, by number. One that is never given counts as empty.

  subroutine inquires_of(psy, number, array)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number
    type(view), intent(in) :: array
    call declare(psy%own, number, '', inquires, array)
  end subroutine

  subroutine reads_from(psy, number, name, array, box)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number
    character(*), intent(in) :: name
    type(view), intent(in) :: array
    integer(long), intent(in), optional :: box(:)
    call declare(psy%own, number, name, reads, array, box)
  end subroutine

  subroutine writes_to(psy, number, name, array, box)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number
    character(*), intent(in) :: name
    type(view), intent(in) :: array
    integer(long), intent(in), optional :: box(:)
    call declare(psy%own, number, name, writes, array, box)
  end subroutine

  subroutine fills_in(psy, number, name, array, box)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number
    character(*), intent(in) :: name
    type(view), intent(in) :: array
    integer(long), intent(in) :: box(:)
    call declare(psy%own, number, name, fills, array, box)
  end subroutine

  ! Whether a pointer to a structure can be followed. ASSOCIATED may hold for an undefined one.
  logical function leads(psy, structure)
    class(psy_frame), intent(in) :: psy
    type(c_ptr), intent(in) :: structure
    integer(long) :: address
    address = transfer(structure, address)
    associate (seen => psy%own%structures(modulo(address, size(psy%own%structures, kind=long)) + 1))
      leads = address == seen
      if (.not. leads) leads = exists(view(first=address, element=1))
      if (leads) seen = address
    end associate
  end function

  pure logical function overlap(psy, first, second)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: first, second
    overlap = max(first, second) <= psy%own%operand_count
    if (.not. overlap) return
    overlap = may_share_elements(psy%own%operands(first)%whole, psy%own%operands(second)%whole)
  end function

  pure integer(long) function buffer(psy, number)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number
    buffer = 0
    if (number <= psy%own%operand_count) buffer = psy%own%operands(number)%buffer
  end function

  pure integer(long) function offset(psy, number)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number
    offset = 0
    if (number <= psy%own%operand_count) offset = psy%own%operands(number)%offset
  end function

  pure integer(long) function lower(psy, number, dimension)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number, dimension
    lower = 1
    if (number <= psy%own%operand_count) lower = psy%own%operands(number)%whole%lower(dimension)
  end function

  pure integer(long) function extent(psy, number, dimension)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number, dimension
    extent = 0
    if (number <= psy%own%operand_count) extent = psy%own%operands(number)%whole%extent(dimension)
  end function

  integer(long) function compute_units()
    compute_units = device%compute_units
  end function

  ! Launches

  ! Decides where a loop runs, and puts its arrays there.
  logical function offloads(psy, describe, first_kernel, points, cost, overlaps)
    class(psy_frame), intent(inout) :: psy
    external :: describe
    integer, intent(in) :: first_kernel
    integer(long), intent(in) :: points, cost
    logical, intent(in), optional :: overlaps
    integer :: k
    associate (own => psy%own, operands => psy%own%operands(:psy%own%operand_count))
      do k = 1, size(operands)
        if (operands(k)%mode /= inquires) call own%adopt(operands(k)%whole)
      end do
      offloads = points > 0 .and. policy /= 'never'
      if (present(overlaps)) offloads = offloads .and. .not. overlaps
      if (offloads .and. policy == 'auto') offloads = pays(own, points, cost)
      if (offloads) offloads = own%can_place(operands)
      if (offloads) then
        call choose_program(own, describe)
        call psy%kernel(first_kernel)
        call own%place(operands, own%program%shares_memory .and. device%is_only_cpu)
        return
      end if
      do k = 1, size(operands)
        if (operands(k)%mode == inquires) cycle
        call own%on_host(operands(k)%part, operands(k)%mode /= reads)
      end do
    end associate
    call psy%done()
  end function

  logical function pays(own, points, cost)
    type(worker), intent(inout) :: own
    integer(long), intent(in) :: points, cost
    integer :: sort
    sort = merge(2, 1, device%is_only_cpu)
    own%tiny_loops = min(own%tiny_loops + 1, most_tiny_loops(sort))
    if (cost >= tiny_operations(sort)/points) own%tiny_loops = 0
    pays = points >= many_points .or. cost >= least_operations/points
    if (pays .or. own%tiny_loops == most_tiny_loops(sort)) return
    pays = own%prefers_device(own%operands(:own%operand_count))
  end function

  subroutine scratch(psy, number, bytes)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number
    integer(long), intent(in) :: bytes
    call reserve(psy%own, number)
    associate (own => psy%own, held => psy%own%operands(number))
      held%scratch = own%pool%take(own%queue, bytes)
      held%buffer = held%scratch%buffer
    end associate
  end subroutine

  ! Starts on the arguments of one of the current program's kernels.
  subroutine kernel(psy, number)
    class(psy_frame), intent(inout) :: psy
    integer, intent(in) :: number
    integer(c_int) :: status
    associate (own => psy%own, handle => psy%own%kernels(psy%own%program%kernels_before + number))
      own%queue%site => own%program%kernels(number)
      if (handle == 0) then
        call build(own%program, own%queue)
        handle = cl_kernel(own%program%handle, own%queue%site%name//c_null_char, status)
        call own%queue%check(status, 'finding the kernel')
      end if
      own%kernel = handle
      own%argument_count = 0
    end associate
  end subroutine

  subroutine pass(psy, a, b, c, d, e, f, g, h)
    class(psy_frame), intent(in) :: psy
    class(*), intent(in), target, optional :: a, b, c, d, e, f, g, h
    if (present(a)) call set_argument(psy%own, a)
    if (present(b)) call set_argument(psy%own, b)
    if (present(c)) call set_argument(psy%own, c)
    if (present(d)) call set_argument(psy%own, d)
    if (present(e)) call set_argument(psy%own, e)
    if (present(f)) call set_argument(psy%own, f)
    if (present(g)) call set_argument(psy%own, g)
    if (present(h)) call set_argument(psy%own, h)
  end subroutine

  subroutine launch(psy, items, group_size)
    class(psy_frame), intent(in) :: psy
    integer(long), intent(in) :: items, group_size
    integer(long) :: started, bytes
    integer :: k
    associate (own => psy%own, queue => psy%own%queue)
      started = clock()
      call queue%check(cl_launch(queue%handle, own%kernel, 1_c_int, 0_long, items, group_size, &
                                 0_c_int, 0_long, 0_long), 'launching')
      queue%unfinished = queue%unfinished + 1
      if (is_profiling .or. queue%unfinished >= most_unfinished) call queue%finish()
      if (.not. is_profiling) return
      bytes = 0
      do k = 1, own%operand_count
        if (own%operands(k)%mode /= inquires) bytes = bytes + bytes_in(own%operands(k)%part)
      end do
      call record('kernel', queue%site%name//' '//queue%site%place, started, bytes)
    end associate
  end subroutine

  ! Reads a scalar from scratch memory.
  subroutine result(psy, number, name, value)
    class(psy_frame), intent(in) :: psy
    integer, intent(in) :: number
    character(*), intent(in) :: name
    class(*), target :: value
    integer(long) :: started, bytes
    associate (queue => psy%own%queue)
      started = clock()
      bytes = storage_size(value, long)/8
      call queue%check(cl_read(queue%handle, psy%buffer(number), cl_true, 0_long, bytes, &
                               address_of(value), 0_c_int, 0_long, 0_long), 'reading a result')
      queue%unfinished = 0
      call record('result', name, started, bytes)
    end associate
  end subroutine

  subroutine done(psy)
    class(psy_frame), intent(in) :: psy
    integer :: k
    associate (own => psy%own)
      do k = 1, own%operand_count
        if (own%has_overlaps) call own%release(own%operands(k)%whole)
        call own%pool%give_back(own%queue, own%operands(k)%scratch)
        own%operands(k) = operand()
      end do
      own%operand_count = 0
      own%has_overlaps = .false.
    end associate
  end subroutine
end module psytrans_runtime
