#define TWICE(x) (2*(x)) /* c */
#define LOOP do i = 1, \
  n
program p
#include "common.h"
  include 'common.h'
#if defined(ON) && (N > 1 || !OFF) && 7/2 << 1
  real :: a(N)
#elif B == 0x1f ? 1 : 'a'
  integer :: a(2)
#else
# error no
#endif
#undef N
#ifdef A
  do i = 1, 2
#else
  do i = 1, 3
#endif
    a(i) = TWICE(i) + &
#ifndef B
      1 + &
#endif
      2
  end do
  !$omp parallel do private(i) &
  !$omp& reduction(+:s)
  LOOP
    !$ s = s + 1
  end do
  !$omp end parallel do
  !$acc kernels
  a = 0 ! all
  !$acc end kernels
  !dir$ ivdep
#line 7 "other.F90"
end
