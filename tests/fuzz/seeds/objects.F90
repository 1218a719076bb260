module m
  use k, only: wp => dp, operator(.x.)
  private; public :: t
  type, extends(b) :: t(l)
    integer, len :: l
    real(wp), pointer :: p(:) => null()
  contains
    procedure :: f => g
    generic :: assignment(=) => f
  end type
  enum, bind(c)
    enumerator :: red = 1, blue
  end enum
  interface operator(+)
    module procedure g
  end interface
  abstract interface
    subroutine q(x) bind(c, name="q")
      import
      class(*), optional :: x(..)
    end
  end interface
  procedure(q), pointer :: r
end module
submodule (m) s
contains
  module procedure g
    select type (y => x)
    type is (t)
      y%p => z
    class default
    end select
  end procedure
end
