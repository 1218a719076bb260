! The functions of OpenCL and the C library that the runtime calls.
module psytrans_system
  use, intrinsic :: iso_c_binding
  implicit none

  ! Addresses, sizes and OpenCL's handles are all held as integers of this kind.
  integer, parameter :: long = c_intptr_t

  integer(c_int), parameter :: cl_true = 1, cl_false = 0, cl_platform_name = 2306, &
    cl_device_type = 4096, cl_device_max_compute_units = 4098, &
    cl_device_max_mem_alloc_size = 4112, &
    cl_device_single_fp_config = 4123, cl_device_global_mem_size = 4127, cl_device_name = 4139, &
    cl_device_double_fp_config = 4146, cl_program_build_log = 4483, cl_device_not_found = -1
  integer(long), parameter :: cl_device_type_cpu = 2, cl_device_type_gpu = 4, &
    cl_device_type_all = 4294967295_long, cl_mem_read_write = 1, cl_mem_use_host_ptr = 8, &
    cl_map_read = 1, cl_fp_correctly_rounded_divide_sqrt = 128
  integer(c_int), parameter :: prot_none = 0, prot_read = 1, prot_read_write = 3

  ! Each has its own body: gfortran 12 forgets VALUE in a PROCEDURE statement's interface.
  interface
    integer(c_int) function cl_finish(handle) bind(c, name='clFinish')
      import
      integer(long), value :: handle
    end function

    integer(c_int) function cl_release_buffer(handle) bind(c, name='clReleaseMemObject')
      import
      integer(long), value :: handle
    end function

    integer(c_int) function cl_platform_info(handle, what, bytes, answer, needed) &
      bind(c, name='clGetPlatformInfo')
      import
      integer(long), value :: handle, bytes
      integer(c_int), value :: what
      type(c_ptr), value :: answer
      integer(long) :: needed
    end function

    integer(c_int) function cl_device_info(handle, what, bytes, answer, needed) &
      bind(c, name='clGetDeviceInfo')
      import
      integer(long), value :: handle, bytes
      integer(c_int), value :: what
      type(c_ptr), value :: answer
      integer(long) :: needed
    end function

    integer(c_int) function cl_read(queue, buffer, blocks, offset, bytes, host, waits, &
      events, event) bind(c, name='clEnqueueReadBuffer')
      import
      integer(long), value :: queue, buffer, offset, bytes, host, events, event
      integer(c_int), value :: blocks, waits
    end function

    integer(c_int) function cl_write(queue, buffer, blocks, offset, bytes, host, waits, &
      events, event) bind(c, name='clEnqueueWriteBuffer')
      import
      integer(long), value :: queue, buffer, offset, bytes, host, events, event
      integer(c_int), value :: blocks, waits
    end function

    integer(c_int) function cl_read_rows(queue, buffer, blocks, origin, host_origin, &
      region, row, slice, host_row, host_slice, host, waits, events, event) &
      bind(c, name='clEnqueueReadBufferRect')
      import
      integer(long), value :: queue, buffer, row, slice, host_row, host_slice, host, events, event
      integer(long), intent(in) :: origin(3), host_origin(3), region(3)
      integer(c_int), value :: blocks, waits
    end function

    integer(c_int) function cl_write_rows(queue, buffer, blocks, origin, host_origin, &
      region, row, slice, host_row, host_slice, host, waits, events, event) &
      bind(c, name='clEnqueueWriteBufferRect')
      import
      integer(long), value :: queue, buffer, row, slice, host_row, host_slice, host, events, event
      integer(long), intent(in) :: origin(3), host_origin(3), region(3)
      integer(c_int), value :: blocks, waits
    end function

    integer(c_int) function c_lock(mutex) bind(c, name='pthread_mutex_lock')
      import
      integer(long) :: mutex(*)
    end function

    integer(c_int) function c_unlock(mutex) bind(c, name='pthread_mutex_unlock')
      import
      integer(long) :: mutex(*)
    end function

    integer(c_int) function cl_platforms(room, platforms, found) bind(c, name='clGetPlatformIDs')
      import
      integer(c_int), value :: room
      integer(long) :: platforms(*)
      integer(c_int) :: found
    end function

    integer(c_int) function cl_devices(platform, types, room, devices, found) &
      bind(c, name='clGetDeviceIDs')
      import
      integer(long), value :: platform, types
      integer(c_int), value :: room
      integer(long) :: devices(*)
      integer(c_int) :: found
    end function

    integer(long) function cl_context(properties, count, device, notify, data, status) &
      bind(c, name='clCreateContext')
      import
      integer(long), value :: properties, notify, data
      integer(c_int), value :: count
      integer(long), intent(in) :: device
      integer(c_int) :: status
    end function

    integer(long) function cl_queue(context, device, properties, status) &
      bind(c, name='clCreateCommandQueue')
      import
      integer(long), value :: context, device, properties
      integer(c_int) :: status
    end function

    integer(long) function cl_program(context, count, text, length, status) &
      bind(c, name='clCreateProgramWithSource')
      import
      integer(long), value :: context
      integer(c_int), value :: count
      type(c_ptr), intent(in) :: text
      integer(long), intent(in) :: length
      integer(c_int) :: status
    end function

    integer(c_int) function cl_build(program, count, device, options, notify, data) &
      bind(c, name='clBuildProgram')
      import
      integer(long), value :: program, notify, data
      integer(c_int), value :: count
      integer(long), intent(in) :: device
      character(kind=c_char), intent(in) :: options(*)
    end function

    integer(c_int) function cl_build_info(program, device, what, bytes, answer, needed) &
      bind(c, name='clGetProgramBuildInfo')
      import
      integer(long), value :: program, device, bytes
      integer(c_int), value :: what
      type(c_ptr), value :: answer
      integer(long) :: needed
    end function

    integer(long) function cl_kernel(program, name, status) bind(c, name='clCreateKernel')
      import
      integer(long), value :: program
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int) :: status
    end function

    integer(c_int) function cl_set_argument(kernel, position, bytes, address) &
      bind(c, name='clSetKernelArg')
      import
      integer(long), value :: kernel, bytes, address
      integer(c_int), value :: position
    end function

    integer(c_int) function cl_launch(queue, kernel, dimensions, offset, items, group, waits, &
                                      events, event) bind(c, name='clEnqueueNDRangeKernel')
      import
      integer(long), value :: queue, kernel, offset, events, event
      integer(c_int), value :: dimensions, waits
      integer(long), intent(in) :: items, group
    end function

    integer(long) function cl_buffer(context, flags, bytes, host, status) &
      bind(c, name='clCreateBuffer')
      import
      integer(long), value :: context, flags, bytes, host
      integer(c_int) :: status
    end function

    integer(long) function cl_map(queue, buffer, blocks, flags, offset, bytes, waits, events, &
                                  event, status) bind(c, name='clEnqueueMapBuffer')
      import
      integer(long), value :: queue, buffer, flags, offset, bytes, events, event
      integer(c_int), value :: blocks, waits
      integer(c_int) :: status
    end function

    integer(c_int) function cl_unmap(queue, buffer, mapped, waits, events, event) &
      bind(c, name='clEnqueueUnmapMemObject')
      import
      integer(long), value :: queue, buffer, mapped, events, event
      integer(c_int), value :: waits
    end function

    integer(long) function c_thread() bind(c, name='pthread_self')
      import
    end function

    type(c_ptr) function c_memcpy(to, from, bytes) bind(c, name='memcpy')
      import
      type(c_ptr), value :: to, from
      integer(long), value :: bytes
    end function

    integer(c_int) function c_memcmp(a, b, bytes) bind(c, name='memcmp')
      import
      type(c_ptr), value :: a, b
      integer(long), value :: bytes
    end function

    integer(c_int) function c_allocate(address, alignment, bytes) bind(c, name='posix_memalign')
      import
      integer(long) :: address
      integer(long), value :: alignment, bytes
    end function

    subroutine c_free(address) bind(c, name='free')
      import
      type(c_ptr), value :: address
    end subroutine

    integer(c_int) function c_page_size() bind(c, name='getpagesize')
      import
    end function

    integer(c_int) function c_protect(address, bytes, access) bind(c, name='mprotect')
      import
      integer(long), value :: address, bytes
      integer(c_int), value :: access
    end function

    integer(long) function c_write(file, text, bytes) bind(c, name='write')
      import
      integer(c_int), value :: file
      character(kind=c_char), intent(in) :: text(*)
      integer(long), value :: bytes
    end function

    integer(c_int) function c_set_variable(name, text, replaces) bind(c, name='setenv')
      import
      character(kind=c_char), intent(in) :: name(*), text(*)
      integer(c_int), value :: replaces
    end function

    integer(c_int) function c_make_folder(path, mode) bind(c, name='mkdir')
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: mode
    end function

    integer(c_int) function c_access(path, mode) bind(c, name='access')
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: mode
    end function

    integer(c_int) function c_at_exit(handler) bind(c, name='atexit')
      import
      type(c_funptr), value :: handler
    end function
  end interface

  ! The second is for the profile, which is added to while the first is held.
  integer(long), private :: mutexes(8, 2) = 0

contains

  ! This is not OpenMP's lock, so that it holds however the runtime was compiled.
  subroutine lock(inner)
    logical, intent(in), optional :: inner
    if (c_lock(mutexes(1, merge(2, 1, present(inner)))) /= 0) &
      error stop 'psytrans: a lock could not be taken'
  end subroutine

  subroutine unlock(inner)
    logical, intent(in), optional :: inner
    if (c_unlock(mutexes(1, merge(2, 1, present(inner)))) /= 0) &
      error stop 'psytrans: a lock could not be released'
  end subroutine

  subroutine copy_bytes(to, from, bytes)
    integer(long), intent(in) :: to, from, bytes
    type(c_ptr) :: same
    same = c_memcpy(transfer(to, c_null_ptr), transfer(from, c_null_ptr), bytes)
  end subroutine

  logical function same_bytes(a, b, bytes)
    integer(long), intent(in) :: a, b, bytes
    same_bytes = c_memcmp(transfer(a, c_null_ptr), transfer(b, c_null_ptr), bytes) == 0
  end function

  subroutine free_bytes(address)
    integer(long), intent(in) :: address
    call c_free(transfer(address, c_null_ptr))
  end subroutine

  ! Fortran's own output may be in the middle of a statement, or already closed.
  subroutine say(text)
    character(*), intent(in) :: text
    if (c_write(2_c_int, text//c_new_line, len(text, long) + 1) < 0) return
  end subroutine

  function decimal(number) result(text)
    integer(long), intent(in) :: number
    character(20) :: text
    write (text, '(i0)') number
  end function

  function lower_case(text) result(lowered)
    character(*), intent(in) :: text
    character(len(text)) :: lowered
    integer :: at
    lowered = text
    do at = 1, len(text)
      if (lge(text(at:at), 'A') .and. lle(text(at:at), 'Z')) then
        lowered(at:at) = achar(iachar(text(at:at)) + 32)
      end if
    end do
  end function

  ! An environment variable in lower case; blank if it is not set.
  function setting(name) result(text)
    character(*), intent(in) :: name
    character(256) :: text
    call get_environment_variable(name, text)
    text = lower_case(adjustl(text))
  end function

  function meaning(status) result(text)
    integer(c_int), intent(in) :: status
    character(80) :: text
    select case (status)
    case (-2)
      text = 'the device is not available'
    case (-3)
      text = 'the driver has no compiler'
    case (-4, -61)
      text = 'the memory of the device is exhausted'
    case (-5)
      text = 'the device is out of resources'
    case (-6)
      text = 'the memory of the host is exhausted'
    case (-54, -55)
      text = 'the device cannot run work-groups of this size'
    case default
      text = 'the driver refused'
    end select
    text = trim(text)//' (OpenCL status '//trim(decimal(int(status, long)))//')'
  end function
end module psytrans_system
