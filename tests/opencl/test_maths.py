"""The `cpu` form's mathematical functions keep OpenCL's error bounds and C99's special values."""

import numpy as np
import pytest

import psytrans
from psytrans.opencl.c_source import needs_doubles

COUNT = 5000
#: Each expression, its value, and the error that OpenCL allows it in ulp.
FUNCTIONS = {
    "exp(x)": (lambda x, y: np.exp(x), 3),
    "log(x)": (lambda x, y: np.log(x), 3),
    "log10(x)": (lambda x, y: np.log10(x), 3),
    "sinh(x)": (lambda x, y: np.sinh(x), 4),
    "cosh(x)": (lambda x, y: np.cosh(x), 4),
    "tanh(x)": (lambda x, y: np.tanh(x), 5),
    "sin(x)": (lambda x, y: np.sin(x), 4),
    "cos(x)": (lambda x, y: np.cos(x), 4),
    "tan(x)": (lambda x, y: np.tan(x), 5),
    "asin(x)": (lambda x, y: np.arcsin(x), 4),
    "acos(x)": (lambda x, y: np.arccos(x), 4),
    "atan(x)": (lambda x, y: np.arctan(x), 5),
    "atan2(x, y)": (np.arctan2, 6),
    "hypot(x, y)": (np.hypot, 4),
    "x**y": (np.power, 16),
    "aint(x)": (lambda x, y: np.trunc(x), 0),
    "anint(x)": (lambda x, y: np.copysign(np.trunc(x) + np.trunc(2 * np.modf(x)[0]), x), 0),
    "mod(x, y)": (np.fmod, 0),
}
for power in (1.0, 2.0, 3.0, 4.0, -1.0, 0.5, 1.5, -0.5, -1.5):
    FUNCTIONS[f"x**({power})"] = (lambda x, y, power=power: x ** np.full_like(x, power), 16)


def load(folder, expressions, real, **options):
    """A function of x and y that gives each expression's values."""
    loops = "".join(
        f"do i = 1, n; x = xs(i); y = ys(i); r(i,{at}) = {text}; end do\n"
        for at, text in enumerate(expressions, 1)
    )
    path = folder / "maths.f90"
    path.write_text(f"""subroutine work(n, xs, ys, r)
        integer :: n, i
        real({real().itemsize}) :: x, y, xs(n), ys(n), r(n,{len(expressions)})
        {loops}end subroutine
    """)
    return psytrans.load(path, **{"device_kind": "cpu"} | options).work


def special_values(real):
    info = np.finfo(real)
    edges = [1, 0.5, info.tiny, 2.0**info.nmant, 2.0 ** (info.nmant + 1), 1e5, 1e12, 20]
    edges += [np.log(info.max), np.log(info.max) + np.log(2), -np.log(info.smallest_subnormal)]
    edges = np.array(edges, real)
    others = np.array([0, 1.5, 2, 2.5, 3, info.smallest_subnormal, info.max, np.inf, np.nan], real)
    values = np.concatenate([others, edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
    return np.concatenate([values, -values])


def arguments(real, count=COUNT, seed=1):
    random, info = np.random.default_rng(seed), np.finfo(real)
    limit = 1.1 * np.log(float(info.max))

    def any_bits():
        return np.frombuffer(random.bytes(count * real().itemsize), real)

    def within(size):
        return random.uniform(-size, size, count)

    special = special_values(real)
    # The nearest that any number of each precision comes to a multiple of a right angle.
    closest = 6381956970095103 * 2.0**797 if real is np.float64 else 16367173 * 2.0**72
    pairs = [
        (np.repeat(special, len(special)), np.tile(special, len(special))),
        ([closest], [1]),
        (any_bits(), any_bits()),
        (within(1), within(1)),
        (within(10), np.round(within(40))),
        (within(limit), within(4)),
        (np.round(2 ** (21 + within(21))) * (np.pi / 2), within(10)),
        (info.tiny * within(2), within(1)),
        (np.round(within(1000)) * real(0.1), np.full(count, 0.1)),
    ]
    pairs.append((scale := any_bits(), scale * within(2)))
    # Powers that span the whole range, which magnifies any error in the logarithm.
    for base in (np.abs(any_bits()), 1.25 + within(0.75), 1 + within(1) ** 9):
        pairs.append((base, within(limit) / np.log(base)))
    return [
        np.concatenate([np.asarray(part, real) for part in side])
        for side in zip(*pairs, strict=True)
    ]


def errors_in_ulp(actual, exact):
    """Infinite where a NaN, an infinity or a sign is wrong."""
    info, rounded = np.finfo(actual.dtype), exact.astype(actual.dtype)
    exponent = np.frexp(np.clip(np.abs(exact), info.tiny, info.max))[1]
    errors = np.abs(actual - exact) / np.ldexp(np.longdouble(1), exponent - info.nmant - 1)
    errors[(actual == rounded) & np.isinf(actual)] = 0
    errors[np.isnan(errors) | (np.signbit(actual) != np.signbit(exact))] = np.inf
    errors[np.isnan(actual) & np.isnan(exact)] = 0
    return errors


def values(work, x, y, count):
    results = np.zeros((len(x), count), x.dtype, order="F")
    work(len(x), x, y, results)
    return results.T


@pytest.fixture(params=[np.float32, np.float64])
def real(request):
    with np.errstate(all="ignore"):
        yield request.param


@pytest.mark.parametrize("reproducible", [False, True])
def test_errors_are_within_opencls_bounds(tmp_path, real, reproducible):
    assert np.finfo(np.longdouble).nmant > 60
    work = load(tmp_path, FUNCTIONS, real, reproducible=reproducible)
    x, y = arguments(real)
    results = values(work, x, y, len(FUNCTIONS))
    for (text, (exact, bound)), actual in zip(FUNCTIONS.items(), results, strict=True):
        errors = errors_in_ulp(actual, exact(x.astype(np.longdouble), y.astype(np.longdouble)))
        worst = errors.argmax()
        assert errors[worst] <= bound, (text, x[worst], y[worst], actual[worst])
    assert needs_doubles(work.source) is (real is np.float64)


def test_whole_powers_that_fit_are_exact(tmp_path, real):
    most = 2 ** np.finfo(real).nmant
    cases = [(a, b, a**b) for a in range(-300, 300) for b in range(53) if abs(a**b) <= most]
    x, y, exact = np.array(cases, real).T.copy()
    np.testing.assert_array_equal(values(load(tmp_path, ["x**y"], real), x, y, 1)[0], exact)


def test_familiar_values_are_exact(tmp_path, real):
    expressions = ["4*atan(y)", "acos(-y)", "2*asin(y)", "exp(y - 1)", "log(y)", "log10(x)"]
    x = np.array([10**power for power in range(11)], real)
    results = values(load(tmp_path, expressions, real), x, np.ones_like(x), len(expressions))
    np.testing.assert_array_equal(results[:5, 0], np.array([np.pi] * 3 + [1, 0], real))
    np.testing.assert_array_equal(results[5], range(11))


def test_a_program_holds_only_the_functions_that_it_uses(tmp_path):
    text = load(tmp_path, ["exp(x)"], np.float32).source
    assert "v_exp_float" in text
    assert "v_log" not in text


def test_a_gpu_keeps_its_drivers_functions(tmp_path):
    text = load(tmp_path, ["exp(x)**y"], np.float32, device_kind="gpu").source
    assert "v_exp" not in text
    assert "__attribute__" not in text
