! The device that this process uses, the programs built for it, and each thread's queue.
module psytrans_device
  use psytrans_system
  use psytrans_profile
  implicit none
  private
  public :: program_of, build

  type, public :: device_facts
    integer(long) :: id = 0, context = 0, compute_units = 0, memory = 0, largest_buffer = 0
    logical :: is_cpu = .false., has_doubles = .false., rounds_correctly = .false.
    ! A simulator claims to be of every type, and does not follow values in the host's memory.
    logical :: is_only_cpu = .false.
    character(256) :: name = ''
  end type

  type, public :: kernel_site
    character(:), allocatable :: name, place
  end type

  ! The kernels of one file. A subroutine at the end of that file fills it in.
  type, public :: psy_program
    character(:), allocatable :: source
    type(kernel_site), allocatable :: kernels(:)
    logical :: shares_memory = .false., needs_doubles = .false., has_usual_kinds = .true.
    ! The kernels of all programs are numbered in one sequence.
    integer :: kernels_before = 0
    integer(long) :: handle = 0, length = 0
    procedure(), pointer, nopass :: describe => null()
    type(psy_program), pointer :: next => null()
  contains
    procedure :: start => start_program, kernel => name_kernel, line => add_line
  end type

  type, public :: command_queue
    integer(long) :: handle = 0
    ! How many commands may not have finished.
    integer :: unfinished = 0
    ! Host memory that downloads pass through, or 0.
    integer(long) :: staging = 0
    ! The latest kernel, which any failure is reported with.
    type(kernel_site), pointer :: site => null()
  contains
    procedure :: fail, check, finish, start => start_queue
  end type

  type(device_facts), public, protected, save :: device
  type(psy_program), pointer :: programs => null()

  ! Where MPI launchers and batch systems put a process's rank within its node.
  character(*), parameter :: rank_variables(5) = [character(26) :: 'OMPI_COMM_WORLD_LOCAL_RANK', &
    'MPI_LOCALRANKID', 'MV2_COMM_WORLD_LOCAL_RANK', 'PALS_LOCAL_RANKID', 'SLURM_LOCALID']
  ! Where PoCL and the GPU drivers of NVIDIA and Intel keep built kernels.
  character(*), parameter :: cache_variables(3) = [character(15) :: 'POCL_CACHE_DIR', &
    'CUDA_CACHE_PATH', 'NEO_CACHE_DIR']

contains

  subroutine fail(queue, cause)
    class(command_queue), intent(in) :: queue
    character(*), intent(in) :: cause
    if (associated(queue%site)) then
      call say(queue%site%place//': psytrans: '//queue%site%name//': '//trim(cause))
    else
      call say('psytrans: '//trim(cause))
    end if
    error stop 1
  end subroutine

  subroutine check(queue, status, action)
    class(command_queue), intent(in) :: queue
    integer(c_int), intent(in) :: status
    character(*), intent(in) :: action
    if (status /= 0) call queue%fail(action//' failed: '//meaning(status))
  end subroutine

  subroutine finish(queue)
    class(command_queue), intent(inout) :: queue
    if (queue%unfinished == 0) return
    call queue%check(cl_finish(queue%handle), 'running this kernel, or one before it,')
    queue%unfinished = 0
  end subroutine

  subroutine start_queue(queue)
    class(command_queue), intent(inout) :: queue
    integer(c_int) :: status
    if (queue%handle /= 0) return
    call lock()
    if (device%context == 0) then
      call choose_cache(queue)
      call choose_device(queue)
      device%context = cl_context(0_long, 1_c_int, device%id, 0_long, 0_long, status)
      call queue%check(status, 'opening '//trim(device%name))
    end if
    queue%handle = cl_queue(device%context, device%id, 0_long, status)
    call queue%check(status, 'making a command queue')
    call unlock()
  end subroutine

  ! Drivers keep the kernels that they build. Each reads its variable when it starts.
  subroutine choose_cache(queue)
    type(command_queue), intent(in) :: queue
    character(:), allocatable :: folder
    integer :: length, at
    call get_environment_variable('PSYTRANS_CACHE_DIR', length=length)
    if (length == 0) return
    allocate (character(length) :: folder)
    call get_environment_variable('PSYTRANS_CACHE_DIR', folder)
    ! PoCL would only say that it has no device.
    if (.not. is_usable(folder//'/')) then
      call queue%fail(folder//': cannot be written; set PSYTRANS_CACHE_DIR to another')
    end if
    do at = 1, size(cache_variables)
      if (c_set_variable(trim(cache_variables(at))//c_null_char, folder//c_null_char, 1) /= 0) then
        call queue%fail('PSYTRANS_CACHE_DIR could not be passed to the driver')
      end if
    end do
  end subroutine

  ! Makes a folder, whose path ends in a slash, and any that are missing above it.
  logical function is_usable(folder)
    character(*), intent(in) :: folder
    integer(c_int), parameter :: for_anyone = 511, writable = 2
    integer(c_int) :: status
    integer :: at
    do at = 1, len(folder)
      if (folder(at:at) == '/') status = c_make_folder(folder(:at)//c_null_char, for_anyone)
    end do
    is_usable = c_access(folder//c_null_char, writable) == 0
  end function

  ! Ranks on one node take turns among the devices that suit equally well.
  subroutine choose_device(queue)
    type(command_queue), intent(in) :: queue
    type(device_facts), allocatable :: found(:)
    integer, allocatable :: scores(:), best(:)
    character(:), allocatable :: wanted, listing
    integer :: at
    call list_devices(queue, found)
    if (size(found) == 0) call queue%fail('no OpenCL device was found. Install a driver, '// &
      'such as pocl-opencl-icd for the CPU, or set PSYTRANS_OFFLOAD=never')
    wanted = trim(setting('PSYTRANS_DEVICE'))
    allocate (scores(size(found)))
    listing = ''
    do at = 1, size(found)
      scores(at) = suitability(found(at), at - 1, wanted)
      listing = listing//c_new_line//'  '//trim(decimal(at - 1_long))//': '//trim(found(at)%name)
    end do
    if (all(scores == 0)) then
      call queue%fail("no OpenCL device matches '"//wanted//"'. There are:"//listing)
    end if
    best = pack([(at, at=1, size(found))], scores == maxval(scores))
    at = best(1 + mod(local_rank(), size(best)))
    device = found(at)
    call start_profile(trim(decimal(at - 1_long))//': '//trim(device%name))
  end subroutine

  integer function suitability(facts, number, wanted)
    type(device_facts), intent(in) :: facts
    integer, intent(in) :: number
    character(*), intent(in) :: wanted
    logical :: matches
    if (wanted == '') then
      suitability = 1 + merge(2, 0, facts%has_doubles) + merge(0, 1, facts%is_cpu)
      return
    else if (verify(wanted, '0123456789') == 0) then
      matches = wanted == decimal(int(number, long))
    else if (wanted == 'cpu' .or. wanted == 'gpu') then
      matches = facts%is_cpu .eqv. wanted == 'cpu'
    else
      matches = index(lower_case(facts%name), wanted) > 0
    end if
    suitability = merge(1, 0, matches)
  end function

  integer function local_rank()
    character(256) :: text
    integer :: at, status
    do at = 1, size(rank_variables)
      text = setting(trim(rank_variables(at)))
      read (text, *, iostat=status) local_rank
      if (status == 0 .and. verify(text, '0123456789 ') == 0) return
    end do
    local_rank = 0
  end function

  subroutine list_devices(queue, found)
    type(command_queue), intent(in) :: queue
    type(device_facts), allocatable, intent(out) :: found(:)
    integer(c_int), parameter :: room = 64
    integer(long) :: platforms(room), ids(room)
    integer(c_int) :: platform_count, device_count, status
    integer :: p, d
    allocate (found(0))
    if (cl_platforms(room, platforms, platform_count) /= 0) return
    do p = 1, min(platform_count, room)
      status = cl_devices(platforms(p), cl_device_type_all, room, ids, device_count)
      if (status == cl_device_not_found) cycle
      call queue%check(status, 'listing the devices')
      do d = 1, min(device_count, room)
        found = [found, facts_of(queue, platforms(p), ids(d))]
      end do
    end do
  end subroutine

  type(device_facts) function facts_of(queue, platform, id) result(facts)
    type(command_queue), intent(in) :: queue
    integer(long), intent(in) :: platform, id
    character(kind=c_char), target :: own(1024), maker(1024)
    integer(long), target :: doubles
    integer(c_int), target :: units
    integer(long) :: length, maker_length, types, unused
    character(*), parameter :: action = 'asking about a device'
    call queue%check(cl_device_info(id, cl_device_name, 1024_long, c_loc(own), length), action)
    call queue%check(cl_platform_info(platform, cl_platform_name, 1024_long, c_loc(maker), &
                                      maker_length), action)
    call queue%check(cl_device_info(id, cl_device_max_compute_units, 4_long, c_loc(units), &
                                    unused), action)
    ! Before OpenCL 1.2, a device without double precision may refuse the question.
    if (cl_device_info(id, cl_device_double_fp_config, 8_long, c_loc(doubles), unused) /= 0) then
      doubles = 0
    end if
    facts%id = id
    facts%name = joined(own(:length - 1))//' '//joined(maker(:maker_length - 1))
    facts%compute_units = units
    facts%has_doubles = doubles /= 0
    facts%memory = asked(cl_device_global_mem_size)
    facts%largest_buffer = asked(cl_device_max_mem_alloc_size)
    types = asked(cl_device_type)
    facts%is_cpu = iand(types, cl_device_type_cpu) /= 0
    facts%is_only_cpu = facts%is_cpu .and. iand(types, cl_device_type_gpu) == 0
    facts%rounds_correctly = &
      iand(asked(cl_device_single_fp_config), cl_fp_correctly_rounded_divide_sqrt) /= 0
  contains
    integer(long) function asked(what)
      integer(c_int), intent(in) :: what
      integer(long), target :: answer
      call queue%check(cl_device_info(id, what, 8_long, c_loc(answer), unused), action)
      asked = answer
    end function
  end function

  function joined(letters) result(text)
    character(kind=c_char), intent(in) :: letters(:)
    character(size(letters)) :: text
    text = transfer(letters, text)
  end function

  ! The program that a file's subroutine describes. That is called only the first time.
  function program_of(describe) result(found)
    external :: describe
    type(psy_program), pointer :: found
    call lock()
    found => programs
    do while (associated(found))
      if (associated(found%describe, describe)) exit
      found => found%next
    end do
    if (.not. associated(found)) then
      allocate (found)
      call describe(found)
      found%describe => describe
      if (associated(programs)) then
        found%kernels_before = programs%kernels_before + size(programs%kernels)
      end if
      found%next => programs
      programs => found
    end if
    call unlock()
  end function

  subroutine start_program(program, kernels, shares_memory, needs_doubles, default_kinds)
    class(psy_program), intent(inout) :: program
    integer, intent(in) :: kernels, default_kinds(3)
    logical, intent(in) :: shares_memory, needs_doubles
    allocate (program%kernels(kernels))
    program%source = ''
    program%shares_memory = shares_memory
    program%needs_doubles = needs_doubles
    program%has_usual_kinds = all(default_kinds == [4, 4, 8])
  end subroutine

  subroutine name_kernel(program, number, name, place)
    class(psy_program), intent(inout) :: program
    integer, intent(in) :: number
    character(*), intent(in) :: name, place
    program%kernels(number)%name = name
    program%kernels(number)%place = place
  end subroutine

  subroutine add_line(program, text, goes_on)
    class(psy_program), intent(inout) :: program
    character(*), intent(in) :: text
    logical, intent(in), optional :: goes_on
    integer(long) :: length
    length = program%length + len(text) + 1
    if (length > len(program%source)) program%source = program%source//repeat(' ', int(length))
    program%source(program%length + 1:length) = text//c_new_line
    program%length = length
    if (present(goes_on)) program%length = length - merge(1, 0, goes_on)
  end subroutine

  subroutine build(program, queue)
    type(psy_program), intent(inout) :: program
    type(command_queue), intent(inout) :: queue
    if (.not. program%has_usual_kinds) then
      call queue%fail('the kernel was made for the usual default kinds, which a compiler flag '// &
                      'such as -fdefault-real-8 has changed')
    end if
    call queue%start()
    if (program%needs_doubles .and. .not. device%has_doubles) then
      call queue%fail(trim(device%name)//' has no double precision')
    end if
    call lock()
    if (program%handle == 0) call compile(program, queue)
    call unlock()
  end subroutine

  subroutine compile(program, queue)
    type(psy_program), intent(inout) :: program
    type(command_queue), intent(in) :: queue
    character(kind=c_char), allocatable, target :: text(:)
    character(:), allocatable :: options
    integer(long) :: length
    integer(c_int) :: status
    allocate (text(program%length))
    text(:) = transfer(program%source(:program%length), text)
    program%handle = cl_program(device%context, 1_c_int, c_loc(text), program%length, status)
    call queue%check(status, 'loading the source')
    options = '-w'
    if (device%rounds_correctly) options = options//' -cl-fp32-correctly-rounded-divide-sqrt'
    status = cl_build(program%handle, 1_c_int, device%id, options//c_null_char, 0_long, 0_long)
    if (status == 0) return
    call queue%check(cl_build_info(program%handle, device%id, cl_program_build_log, 0_long, &
                                   c_null_ptr, length), 'building')
    deallocate (text)
    allocate (text(length + 1))
    call queue%check(cl_build_info(program%handle, device%id, cl_program_build_log, length, &
                                   c_loc(text), length), 'building')
    call queue%fail('building failed: '//trim(meaning(status))//c_new_line// &
                    joined(text(:length - 1)))
  end subroutine
end module psytrans_device
