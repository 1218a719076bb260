! The named constants of the intrinsic modules, with the values that gfortran, flang and ifx share
! on 64-bit Linux. Their procedures are left out, so a call to one is a call to unknown code.
module iso_fortran_env
  implicit none
  integer, parameter :: int8 = 1, int16 = 2, int32 = 4, int64 = 8
  integer, parameter :: real32 = 4, real64 = 8, real128 = 16
  integer, parameter :: input_unit = 5, output_unit = 6, error_unit = 0
  integer, parameter :: iostat_end = -1, iostat_eor = -2
  integer, parameter :: character_storage_size = 8, numeric_storage_size = 32
  integer, protected :: file_storage_size, iostat_inquire_internal_unit
  integer, protected :: atomic_int_kind, atomic_logical_kind
  integer, protected :: stat_locked, stat_locked_other_image, stat_stopped_image, stat_unlocked
  integer, protected :: character_kinds(2), integer_kinds(5), logical_kinds(5), real_kinds(4)
  external :: compiler_options, compiler_version
  type lock_type
  end type
  type event_type
  end type
  type team_type
  end type
end module

module iso_c_binding
  implicit none
  integer, parameter :: c_signed_char = 1, c_short = 2, c_int = 4, c_long = 8, c_long_long = 8
  integer, parameter :: c_int8_t = 1, c_int16_t = 2, c_int32_t = 4, c_int64_t = 8
  integer, parameter :: c_int_least8_t = 1, c_int_least16_t = 2, c_int_least32_t = 4
  integer, parameter :: c_int_least64_t = 8, c_intmax_t = 8
  integer, parameter :: c_size_t = 8, c_intptr_t = 8, c_ptrdiff_t = 8
  integer, parameter :: c_float = 4, c_double = 8, c_float_complex = 4, c_double_complex = 8
  integer, parameter :: c_bool = 1, c_char = 1
  integer, protected :: c_int_fast8_t, c_int_fast16_t, c_int_fast32_t, c_int_fast64_t
  integer, protected :: c_long_double, c_long_double_complex
  character, protected :: c_null_char, c_alert, c_backspace, c_form_feed, c_new_line
  character, protected :: c_carriage_return, c_horizontal_tab, c_vertical_tab
  type c_ptr
  end type
  type c_funptr
  end type
  type(c_ptr), protected :: c_null_ptr
  type(c_funptr), protected :: c_null_funptr
  external :: c_associated, c_f_pointer, c_f_procpointer, c_funloc, c_loc, c_sizeof
end module
