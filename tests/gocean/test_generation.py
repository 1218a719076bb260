"""The PSy layer as it is first generated, and the algorithm that calls it."""

import difflib
import re

import pytest
from gocean_support import kernel

import psytrans
from psytrans.config import ConfigError, load_config
from psytrans.gocean import GOKern, GOLoop, InvokeSchedule
from psytrans.gocean.grid import Grid
from psytrans.psyir import ArrayType, Call, ScalarType

ADD = kernel("add", "a readwrite ct; b read ct; s read r_scalar", "a(i,j) = a(i,j) + s*b(i,j)")
#: The program's arrays are 7 by 8, and it prints them in this order.
FIELDS = ("t", "t2", "u", "u2", "v", "v2", "f", "pair(1)", "pair(2)")
STRIP = "integer, parameter :: strip = 9"
SPACES = """
    go_offset_ne:go_ct:strip:{start}+1:{stop}-2:max(1, {start}-3):3
    go_offset_ne:go_ct:go_external_pts:1:1:{start}:{stop}
"""


def box(columns, rows):
    return {(i, j) for i in range(columns[0], columns[1] + 1) for j in range(rows[0], rows[1] + 1)}


def values(results, field):
    start = 56 * FIELDS.index(field)
    numbers = map(float, results[1][start : start + 56])
    return {(at % 7 + 1, at // 7 + 1): number for at, number in enumerate(numbers)}


def test_each_kernel_visits_its_own_points(ocean):
    wanted = {
        ("t", "ct", "go_internal_pts"): box((2, 6), (2, 7)),
        ("t2", "ct", "strip"): box((1, 3), (3, 5)),
        ("u", "cu", "go_internal_pts"): box((2, 5), (2, 7)),
        ("u2", "cu", "go_all_pts"): box((1, 6), (1, 8)),
        ("v", "cv", "go_internal_pts"): box((2, 6), (2, 6)),
        ("v2", "cv", "go_external_pts"): box((1, 7), (1, 7)) - box((2, 6), (2, 6)),
        ("f", "cf", "go_internal_pts"): box((2, 5), (2, 6)),
        ("pair(1)", "every", "go_internal_pts"): box((1, 7), (1, 8)),
        ("pair(2)", "ct", "go_external_pts"): box((2, 6), (1, 1)),
    }
    # The field that is written sets the bounds, though it is not the first.
    kernels = [
        kernel(f"mark{at}", f"b read cf; a write {points}", "a(i,j) = -1", over, module=STRIP)
        for at, (_, points, over) in enumerate(wanted)
    ]
    others = [("u" if field == "f" else "f", field) for field, _, _ in wanted]
    calls = ", &\n".join(f"mark{at}({b}, {a})" for at, (b, a) in enumerate(others))
    case = ocean(f"call invoke({calls})", *kernels)
    results = case.results(case.layer(iteration_spaces=SPACES))
    for (field, _, _), points in wanted.items():
        assert {at for at, value in values(results, field).items() if value == -1} == points, field


def test_scalars_and_grid_properties_reach_the_kernel(ocean):
    arguments = "n read i_scalar; a write ct; m read grid_mask_t; s read r_scalar"
    mix = kernel("mix", f"{arguments}; dx read grid_dx_const", "a(i,j) = n*m(i,j) + s*dx")
    case = ocean(
        """
        grid%tmask(3, 4) = 10
        i = 7
        call invoke(mix(i, t, dt), mix(2*n, pair(n - 1), 1.5_go_wp), mix(grid%nx, t2, -dt))
        """,
        mix,
    )
    results = case.results(case.layer())
    assert [values(results, field)[3, 4] for field in ("t", "pair(2)", "t2")] == [71, 63, 69]


def test_a_scalar_that_a_kernel_writes_comes_back(ocean):
    count = kernel("tally", "a read ct; n readwrite i_scalar", "n = n + 1")
    case = ocean("call invoke(tally(t, n))\nt%data = n", count)
    assert values(case.results(case.layer()), "t")[1, 1] == 3 + 30


def test_every_grid_property_is_known_without_the_library(ocean):
    properties = Grid(load_config()).properties
    arguments = "; ".join(f"p{at} read {name[3:]}" for at, name in enumerate(properties))
    name, text = kernel("all", f"a write ct; b read cu; {arguments}", "a(i,j) = 0")
    declarations = "real(go_wp) :: a(:,:), b(:,:)" + "".join(
        f"\n{each.category} :: p{at}{'(:,:)' * each.is_array}"
        for at, each in enumerate(properties.values())
    )
    text = re.sub(r"(?m)^.*:: p\d.*$", declarations, text)
    (call,) = ocean("call invoke(all(t, u))", (name, text)).layer(library=False).kernels()
    passed = dict(zip(properties, call.arguments[4:], strict=True))
    assert passed["go_grid_lat_u"].debug_string() == "u%grid%gphiu"
    assert passed["go_grid_y_max_index"].debug_string() == "u%grid%subdomain%internal%ystop"
    for name, actual in passed.items():
        element, wanted = actual.datatype.element, properties[name]
        assert isinstance(actual.datatype, ArrayType if wanted.is_array else ScalarType)
        assert (element.intrinsic.value, element.kind) in {("real", 8), ("integer", 4)}
        assert element.intrinsic.value == wanted.category


def test_a_configured_property(ocean):
    below = kernel("row", "a write ct; n read i_scalar", "a(i,j) = n")
    text = (
        below[1]
        .replace("go_i_scalar, go_pointwise", "go_height")
        .replace("grid_mod", "grid_mod; integer, parameter :: go_height = 0")
    )
    case = ocean("call invoke(row(t))", ("row", text))
    layer = case.layer(grid_properties="go_height: max({0}%%grid%%ny, 2): scalar: integer,")
    assert values(case.results(layer), "t")[2, 2] == 8


@pytest.mark.parametrize(
    "settings",
    [
        {"grid_properties": "go_x: {0}%x: vector: real"},
        {"grid_properties": "go_x: {1}%x: scalar: real"},
        {"iteration_spaces": "go_offset_ne:go_ct:mine:1:2:3"},
        {"iteration_spaces": "go_offset_ne:go_ct:mine:1:2:3:{end}"},
        {"iteration_spaces": "north_east:go_ct:mine:1:2:3:4"},
    ],
)
def test_a_bad_setting_is_quoted(ocean, settings):
    with pytest.raises(ConfigError, match=re.escape(*settings.values())):
        ocean("call invoke(add(t, t2, dt))", ADD).layer(**settings)


def test_only_the_invokes_change(ocean):
    case = ocean(
        """
        ! Advance.
        CALL Invoke(add(t, t2, dt), &
                    ADD(pair(1), T, dt))
        if (n > 1) call invoke(add(t2, t, dt))  ! Seldom.
        call invoke(add(t, t2, dt), name='Last Step')
        """,
        ADD,
    )
    case.path.write_bytes(case.path.read_bytes().replace(b"\n", b"\r\n"))
    layer = case.layer()
    before, after = case.path.read_bytes().decode(), psytrans.write(layer.algorithm)
    changes = difflib.ndiff(before.split("\r\n"), after.split("\r\n"))
    assert [line[2:].strip().lower() for line in changes if line[0] == "+"] == [
        "use psy_model, only: invoke_0, invoke_1_add, invoke_last_step",
        "call invoke_0(t, t2, dt, &",
        "pair(1))",
        "if (n > 1) call invoke_1_add(t2, t, dt)  ! seldom.",
        "call invoke_last_step(t, t2, dt)",
    ]
    assert layer.invokes.get("last_step").schedule is layer.walk(InvokeSchedule)[2]
    assert values(case.results(layer), "pair(1)")[2, 2] == 27 + 0.5 * (27 + 0.5 * 28)


def test_names_that_would_clash_are_changed(ocean):
    name, text = kernel("other", "a write ct; s read r_scalar", "a(i,j) = s")
    case = ocean(
        """
        associate (size => dt, j => t2, add_code => u)
          call invoke(add(j, add_code, size), other(t, size))
        end associate
        """,
        ADD,
        (name, text.replace("other_code", "add_code")),
    )
    results = case.results(case.layer())
    assert (values(results, "t")[2, 2], values(results, "t2")[2, 2]) == (0.5, 28 + 15)


def test_invokes_in_a_module_and_a_file_with_none(ocean):
    case = ocean("", ADD)
    assert psytrans.write(case.layer().algorithm) == case.path.read_text()
    case.path.write_text(
        "module steps\nuse field_mod\nuse add_mod, only: plus => add\ncontains\n"
        "subroutine step(a, b)\ntype(r2d_field) :: a, b\ncall invoke(plus(a, b, 1d0))\n"
        "end subroutine\nend module\nuse steps\nprint *, 1\nend\n"
    )
    layer = case.layer()
    assert (layer.children[0].name, layer.invokes.names) == ("psy_steps", ["invoke_0_add"])
    assert case.results(layer) == [["1"]]


def test_what_scripts_ask_of_the_tree(ocean):
    layer = ocean("call invoke(add(t, t2, dt))", ADD).layer()
    for tree in (layer, layer.copy()):
        (invoke,) = tree.children[0].children
        (call,) = invoke.children[0].kernels()
        assert [loop.loop_type for loop in tree.walk(GOLoop)] == ["outer", "inner"]
        assert (invoke[0].field_space, invoke[0].iteration_space) == ("go_ct", "go_internal_pts")
        assert tree.walk(GOKern) == invoke.coded_kernels() == [call]
        assert (call.name, call.module_name, type(call)) == ("add_code", "add_mod", Call)
        assert not hasattr(call, "colour")
        assert not tree.log


def test_a_routine_named_invoke_is_left_only_its_own_calls(ocean):
    case = ocean("call invoke(n)\ncall invoke(add(t, t2, dt))", ADD)
    (case.folder / "stub.f90").write_text("subroutine invoke(n)\nend\n")
    text = psytrans.write(case.layer().algorithm)
    assert "call invoke(n)\ncall invoke_0_add(t, t2, dt)" in text


@pytest.mark.parametrize("names", [("steps.x90", "steps.f90"), ("steps.f90", "steps_alg.f90")])
def test_an_earlier_run_s_copy_of_another_algorithm_is_passed_over(ocean, names):
    case = ocean("block\nuse steps\ncall invoke(add(t, t2, rate))\nend block", ADD)
    source, copy = (case.folder / name for name in names)
    source.write_text(
        "module steps\nuse field_mod\nuse add_mod\nreal(8) :: rate\ncontains\n"
        "subroutine step(a, b)\ntype(r2d_field) :: a, b\ncall invoke(add(a, b, rate))\n"
        "end subroutine\nend module\n"
    )
    earlier = psytrans.read_gocean(source, [case.folder / "kernels"])
    copy.write_text(psytrans.write(earlier.algorithm))
    found = case.layer().algorithm.find_module("steps")
    assert found.location.path == str(source)
