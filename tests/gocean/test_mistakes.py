"""Bad metadata and bad invokes get a message with their place."""

from pathlib import Path

import pytest
from gocean_support import kernel

from psytrans.errors import SourceError

NAME, TEXT = kernel("add", "a readwrite ct; b read cu 000 110 000; s read r_scalar", "a(i,j) = s")
OVER = "integer :: iterates_over = go_internal_pts"
CALL = "call invoke(add(t, u, dt))"


def place_and_reason(case):
    with pytest.raises(SourceError) as error:
        case.layer()
    path, line = error.value.place
    return Path(path).read_text().splitlines()[line - 1], error.value.reason


@pytest.mark.parametrize(
    ("old", "new", "line", "reason"),
    [
        ("go_readwrite", "go_raedwrite", "meta_args", "Did you mean 'GO_READWRITE'?"),
        ("go_readwrite", "go_inc", "meta_args", "'go_inc' is not an access"),
        ("go_ct", "3", "meta_args", "'3' is not a point type"),
        ("go_ct, go_pointwise", "go_grid_dx_t", "meta_args", "can only have the access GO_READ"),
        ("go_ct, go_pointwise", "go_ct, near", "meta_args", "'near' is not a stencil"),
        (", go_ct, go_pointwise", "", "meta_args", "must be go_arg(access, point type"),
        ("000, 110, 000", "000, 120, 000", "meta_args", "0 or 1 in the centre"),
        ("000, 110, 000", "000, 1100, 000", "meta_args", "three rows of three digits"),
        ("000, 110, 000", "000, 110", "meta_args", "three rows of three digits"),
        ("meta_args = [", "meta_args = 1, others(3) = [", "meta_args", "must be a list"),
        (OVER, f"\n#if A\n{OVER}\n#else\n{OVER}\n#endif", "iterates_over", "depends on an #if"),
        ("dimension(3)", "dimension(4)", "meta_args", "lists 3 entries"),
        ("meta_args", "arguments", "extends", "must give 'meta_args' a value"),
        (" = go_internal_pts", "", "extends", "must give 'iterates_over' a value"),
        ("go_internal_pts", "go_dofs", "iterates_over", "is not an iteration space"),
        ("go_offset_ne", "go_north", "index_offset", "is not an offset"),
        ("procedure, nopass :: code => add_code", "", "extends", "must have one 'procedure"),
        ("=> add_code", "=> lost", "procedure", "must name a subroutine"),
        ("grid_mod", "grid_mod; private; public add", "procedure", "'add_code' must be public"),
        ("(i, j, a, b, s)", "(i, j, a, b)", "subroutine add_code", "has 4 arguments"),
        ("(i, j, a, b, s)", "(i, j, a, s, b)", ":: s", "'s' stands for GO_CU"),
        ("real(go_wp) :: s", "integer :: s", ":: s", "so it must be a real"),
    ],
)
def test_bad_metadata(ocean, old, new, line, reason):
    assert old in TEXT
    quoted, message = place_and_reason(ocean(CALL, (NAME, TEXT.replace(old, new, 1))))
    assert line in quoted
    assert reason in message


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("add(t, u)", "is given 2 arguments"),
        ("add(t, u, dt, dt)", "is given 4 arguments"),
        ("add(t, dt, dt)", "'dt' is not a field"),
        ("add(t, pair, dt)", "'pair' is not a field"),
        ("add(t, u, n)", "'n' is not a scalar of type real"),
        ("add(t, u, v)", "'v' is not a scalar of type real"),
        ("add(t, u, s=dt)", "go by position"),
        ("add(t, u, dt), add(t, u, lost), add(t, lost, dt)", "passed as two different types"),
        ("sub(t, u, dt)", "no kernel type 'sub' was found"),
        ("add(t, u, dt), t", "'t' is not a kernel"),
        ("name='a'", "lists no kernel"),
        ("add(t, u, dt), name='a-b'", "'invoke_a-b' is not a Fortran name"),
        ("add(t, u, dt), name=n", "takes only one name"),
        ("add(t, u, dt), label='a'", "takes only one name"),
        ("add(t, u, dt), name='a'); call invoke(add(t, u, dt), name='A'", "is also named"),
        ("add(t, u, dt), south(t)", "a grid has one offset"),
        ("add(t, u, dt", "cannot be read"),
    ],
)
def test_a_bad_invoke(ocean, call, reason):
    south = kernel("south", "a write ct", "a(i,j) = 0", offset="sw")
    quoted, message = place_and_reason(ocean(f"call invoke({call})", (NAME, TEXT), south))
    assert "call invoke" in quoted
    assert reason in message


def test_a_kernel_whose_module_is_missing(ocean):
    case = ocean(CALL, (NAME, TEXT))
    case.kernels[0].unlink()
    assert "'add_mod' of 'add' was not found; give its folder with -d" in place_and_reason(case)[1]


def test_a_kernel_that_is_private_or_in_two_branches(ocean):
    private = TEXT.replace("kernel_type)", "kernel_type), private")
    assert "no public kernel type 'add'" in place_and_reason(ocean(CALL, (NAME, private)))[1]
    own = TEXT[TEXT.index("  type, extends") : TEXT.index("contains\n  subroutine")]
    twice = TEXT.replace(own, f"#if A\n{own}#else\n{own}#endif\n")
    assert "'add' depends on an #if" in place_and_reason(ocean(CALL, (NAME, twice)))[1]


def test_a_kernel_with_no_points_to_visit(ocean):
    lone = kernel("lone", "s write r_scalar", "s = 0")
    assert "has no field" in place_and_reason(ocean("call invoke(lone(dt))", lone))[1]
    case = ocean("call invoke(rim(t))", kernel("rim", "a write ct", "a(i,j) = 0", over="edge"))
    with pytest.raises(SourceError, match="needs an entry 'go_offset_ne:go_ct:edge:"):
        case.layer(iteration_spaces="go_offset_ne:go_cu:edge:1:1:1:1")


def test_an_invoke_in_an_include_file(ocean):
    case = ocean("include 'step.inc'", (NAME, TEXT))
    (case.folder / "step.inc").write_text(f"{CALL}\n")
    assert "in an include file" in place_and_reason(case)[1]


def test_a_kernel_in_the_algorithm_s_own_file(ocean):
    case = ocean(CALL, (NAME, TEXT))
    case.path.write_text(TEXT + case.path.read_text())
    assert "must be in a file of its own" in place_and_reason(case)[1]
