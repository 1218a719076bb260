"""Operators and intrinsics have Fortran's meaning, on the device and on the Python host."""

import re

import numpy as np
import pytest

TEMPLATE = """
subroutine work(n, p, q, x, y, z, flag, r)
  implicit none
  integer :: n, i
  integer({kind}) :: p(n), q(n)
  real({real}) :: x(n), y(n)
  complex({real}) :: z(n)
  logical({kind}) :: flag(n)
  {result} :: r(n,{count})
  do i = 1, n
{statements}
    {ordering}
  end do
end subroutine
"""
INTEGERS = """\
p/q; p/q*q; mod(p, q); modulo(p, q); sign(p, q); dim(p, q); abs(p); -p**2; q**mod(p, 3_K)
(-1)**p; 2**mod(i, 3)**2; max(p, q, 1_K); min(p, q); iand(p, q); ior(p, q); ieor(p, q)
not(p); ishft(p, mod(q, 4_K)); ishft(p, bit_size(p)); shiftl(p, 1); shiftr(p, 2)
shifta(p, 2); ibits(p, 1, 3); ibset(p, 4); ibclr(p, 0); popcnt(p); poppar(p); leadz(p)
trailz(p); merge(p, q, btest(p, 1)); nint(x); int(x); floor(x); ceiling(x); x*1.5
exponent(x); huge(p) - abs(q); merge(1, 0, .not. p > 2 .and. flag .or. q == 4)
merge(1, 0, flag .eqv. p < 1 .neqv. q > 0)"""
EXACT = """\
x/y; mod(x, y); modulo(x, y); sign(x, y); sign(y, -0*abs(x)); dim(x, y); aint(x); anint(x)
p/2*1.5 + 1/2; x*0.1; x*0.1d0; real(p)/3; dble(p)/3; max(x, y, real(1, R)); -x**2; y**(-1)
sqrt(abs(x)); x - (y - x); fraction(x); scale(x, 2); tiny(x); epsilon(x); real(z)
aimag(conjg(z)*z + z)"""
CLOSE = """\
exp(x); log(abs(y)); log10(abs(y)); sin(x); cos(x); tan(x); asin(x/9); acos(x/9); atan(x)
atan2(x, y); sinh(x); cosh(x); tanh(x); asinh(x); acosh(1 + abs(x)); atanh(x/9); erf(x)
erfc(x); gamma(abs(y)); log_gamma(2.5 + abs(y)); hypot(x, y); abs(y)**x; y**p; abs(z)
atan(x, y); x + atan(1.0, -2.0)"""
COMPLEX = """\
z/cmplx(y, x, R); z**2; (z + 0.5)**(-3); sqrt(z); exp(z); log(z + 0.5); sin(z); cos(z); x*z
(z + 0.5)**x"""


def run(source, compare, expressions, result, kind, real, on_host, rtol=0):
    listed = (
        expressions.replace("\n", ";")
        .replace("_K", f"_{kind}")
        .replace(", R)", f", {real})")
        .split(";")
    )
    names = ("p", "q", "x", "y", "z", "flag")
    lines = [
        f"    r(i,{at}) = "
        + "".join(f"{w}(i)" if w in names else w for w in re.split(r"(\w+)", text))
        for at, text in enumerate(listed, 1)
    ]
    text = TEMPLATE.format(
        kind=kind,
        real=real,
        result=result,
        count=len(listed),
        statements="\n".join(lines),
        # A way out of the loop keeps it on the host.
        ordering="if (n < 0) return" if on_host else "",
    )
    nonzero = np.resize([-7, 2, -3, 5, 1, -1, 4], 41)
    halves = np.arange(-20, 21) / 4
    model = compare(
        source(text), parallel=not on_host, rtol=rtol, n=41, q=nonzero, x=halves, y=nonzero / 2
    )
    assert bool(model.work.kernels) is not on_host


@pytest.fixture
def device_kind():
    return "cpu"


@pytest.mark.parametrize("on_host", [False, True])
class TestMeaning:
    @pytest.mark.parametrize("kind", [1, 2, 4, 8])
    def test_integers_and_logicals(self, source, compare, kind, on_host):
        run(source, compare, INTEGERS, "integer(8)", kind, 4, on_host)

    @pytest.mark.parametrize("real", [4, 8])
    def test_exact_reals(self, source, compare, real, on_host):
        run(source, compare, EXACT, "real(8)", 4, real, on_host)

    @pytest.mark.parametrize(("real", "rtol"), [(4, 2e-6), (8, 4e-15)])
    def test_mathematical_functions(self, source, compare, real, rtol, on_host):
        run(source, compare, CLOSE, "real(8)", 4, real, on_host, rtol)

    @pytest.mark.parametrize(("real", "rtol"), [(4, 4e-6), (8, 1e-14)])
    def test_complex_numbers(self, source, compare, real, rtol, on_host):
        run(source, compare, COMPLEX, "complex(8)", 4, real, on_host, rtol)


@pytest.mark.parametrize("value", ["(a(i)*a(i)) - 1", "1 - ((a(i)*a(i)))", "1 + (-a(i)*a(i))"])
def test_a_product_in_parentheses_is_rounded_before_it_is_added(program, compare, value):
    case = program(f"do i = 1, n; b(i) = {value}; end do", real="a(n), b(n)")
    compare(case, a=1 + np.arange(1, 38) * 2.0**-13 + 2.0**-30)
