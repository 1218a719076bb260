module report
  implicit none

contains

  subroutine show(u)
    real(8), intent(in) :: u(:)
    print '(*(f7.4))', u
  end subroutine

end module
