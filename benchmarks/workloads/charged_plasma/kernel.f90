! Screened Coulomb forces between all pairs of ions in a periodic box, with velocity Verlet.
module charged_plasma
  implicit none
  private
  public :: run
  integer, parameter :: r8 = selected_real_kind(15)
  real(r8), parameter :: debye = 0.7_r8, core2 = 0.05_r8
contains
  subroutine run(n, nsteps, dt, box, charge, pos, vel, epot)
    integer, intent(in) :: n, nsteps
    real(r8), intent(in) :: dt, box, charge(n)
    real(r8), intent(inout) :: pos(3,n), vel(3,n)
    real(r8), intent(out) :: epot
    real(r8) :: force(3,n)
    integer :: step
    call forces(box, charge, pos, force, epot)
    do step = 1, nsteps
      vel = vel + 0.5_r8*dt*force
      pos = pos + dt*vel
      call forces(box, charge, pos, force, epot)
      vel = vel + 0.5_r8*dt*force
    end do
  end subroutine run

  subroutine forces(box, q, pos, force, epot)
    real(r8), intent(in) :: box, q(:), pos(:,:)
    real(r8), intent(out) :: force(:,:), epot
    real(r8) :: d(3), f(3), r, phi
    integer :: i, j
    epot = 0
    do i = 1, size(q)
      f = 0
      do j = 1, size(q)
        if (j == i) cycle
        d = pos(:,i) - pos(:,j)
        d = d - box*anint(d/box)
        r = sqrt(dot_product(d, d) + core2)
        phi = q(i)*q(j)*exp(-r/debye)/r
        f = f + phi*(1/r + 1/debye)*d/r
        epot = epot + 0.5_r8*phi
      end do
      force(:,i) = f
    end do
  end subroutine forces
end module charged_plasma
