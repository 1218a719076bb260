"""Fortran for the tests of build systems."""

ONE = "program p\n  integer :: k\n  k = 1\n  print '(i0)', k\nend program\n"
LIBRARY = """
    module library
    contains
      pure integer function value()
    #ifdef LARGE
        value = 100
    #else
        value = 5
    #endif
      end function
    end module
    """
USER = """
    module user
      use library
    contains
      subroutine show()
        integer :: i, k(1)
        do i = 1, 1
          k(i) = value()
        end do
        print '(i0)', k
      end subroutine
    end module
    program p
      use user, only: show
      call show()
    end program
    """
