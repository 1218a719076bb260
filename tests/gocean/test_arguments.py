"""Arguments that may share storage, and scalars of other kinds."""

import pytest
from gocean_support import kernel

import psytrans
from psytrans.analysis import RefusalError

ADD = kernel("add", "a readwrite ct; b read ct; s read r_scalar", "a(i,j) = a(i,j) + s*b(i,j)")
SMOOTH = kernel("smooth", "a write ct; b read ct 010 010 010", "a(i,j) = b(i,j-1) + 3*b(i,j+1)")
TOTAL = kernel("total", "s readwrite r_scalar; b read ct", "s = s + b(i,j)")
STEP = "call invoke(smooth(t2, {}), add({}, t2, dt))"
STATE = """
block
  type state
    type(r2d_field) :: a, b
    type(r2d_field), pointer :: p
  end type
  type(state), pointer :: s
  type(r2d_field), target :: own
  allocate(s)
  s%a = t; s%b = t; own = t; s%p => {}
  {}
end block
"""


def checks(case):
    return psytrans.write(case.layer().algorithm).count("call require_two_fields")


@pytest.mark.parametrize(
    "statements",
    [
        "n = 1\n" + STEP.format("pair(1)", "pair(n)"),
        "n = 1\nif (n > 0) " + STEP.format("pair(n)", "pair(2 - n)"),
        f"associate (same => t)\n{STEP.format('t', 'same')}\nend associate",
        STATE.format("own", STEP.format("s%p", "own")),
        STATE.format("s%a", STEP.format("s%a", "s%p")),
    ],
)
def test_one_field_under_two_names_stops_the_program(ocean, statements):
    case = ocean(statements, ADD, SMOOTH)
    with pytest.raises(AssertionError, match=r"invoke_0: .* are one field"):
        case.results(case.layer())


@pytest.mark.parametrize("schedule", ["openmp", "opencl"])
def test_time_levels_are_still_transformed(ocean, schedule):
    step = "call invoke(smooth(pair(n), pair(3 - n)))"
    case = ocean(f"do n = 1, 2\n{step}\nend do\nif (n < 0) {step.replace('3 - ', '')}", SMOOTH)
    layer = case.layer()
    psytrans.schedule(layer, schedule)
    assert {"openmp": "!$omp", "opencl": "%launch"}[schedule] in psytrans.write(layer)
    assert (checks(case), layer.invokes.names) == (1, ["invoke_0_smooth", "invoke_1_smooth"])
    case.assert_runs_as_generated(layer)


@pytest.mark.parametrize(
    "statements",
    [
        STEP.format("t", "u"),
        STEP.format("pair(1)", "pair(2)"),
        STEP.format("pair(n)", "pair(n)"),
        STATE.format("own", STEP.format("s%a", "s%b")),
        "call invoke(add(pair(n), pair(1), dt))",
        "call invoke(smooth(t, pair(n)), smooth(t2, pair(1)))",
    ],
)
def test_no_check_is_made_where_none_is_needed(ocean, statements):
    case = ocean(statements, ADD, SMOOTH)
    assert (checks(case), len(case.layer().children)) == (0, 1)


def test_a_scalar_inside_a_written_field_keeps_its_first_value(ocean):
    case = ocean("call invoke(add(t, t2, t%data(3, 3)))", ADD)
    wanted = ocean("dt = t%data(3, 3)\ncall invoke(add(t, t2, dt))", ADD)
    assert case.results(case.layer()) == wanted.results(wanted.layer())


@pytest.mark.parametrize(
    ("declared", "value"),
    [("real", "1.5"), ("double precision", "1.5d0"), ("real(kind(1.0))", "1.5")],
)
def test_a_scalar_has_the_kind_that_its_kernel_gives_it(ocean, declared, value):
    name, text = kernel("put", "a write ct; s read r_scalar; k read i_scalar", "a(i,j) = s*k")
    text = text.replace("real(go_wp) :: s", f"{declared} :: s")
    text = text.replace("integer :: k", "integer(8) :: k")
    case = ocean(f"call invoke(put(t, {value}, 4_8))", (name, text))
    assert float(case.results(case.layer())[1][8]) == 6


def test_one_rank_s_part_of_a_sum_is_not_used_as_the_whole(ocean):
    ocean("call invoke(total(dt, t), total(dt, t2))", TOTAL).layer(halos=True)
    case = ocean("call invoke(total(dt, t), add(t2, t, dt))", TOTAL, ADD)
    case.layer(halos=False)
    with pytest.raises(RefusalError) as refusal:
        case.layer(halos=True)
    assert refusal.value.code == "partial-scalar"
    assert str(refusal.value).count("add.f90:") == 2


@pytest.mark.parametrize(
    ("body", "code"),
    [("a(i,j) = b(i + 2, k)", "halo-depth"), ("a(i + 1, k) = b(i,j)", "halo-write")],
)
def test_one_known_subscript_counts_though_the_other_is_not(ocean, body, code):
    far = kernel("far", "a write ct; b read ct; k read i_scalar", body)
    with pytest.raises(RefusalError) as refusal:
        ocean("call invoke(far(t, t2, n))", far).layer(halos=True, library=False)
    assert refusal.value.code == code
