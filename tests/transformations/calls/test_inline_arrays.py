"""Every way to pass an array, against every way to declare it."""

import pytest

from psytrans.psyir import Call
from psytrans.transformations import InlineTrans, TransformationError

VECTORS = [
    "a",
    "a(2:)",
    "a(:n-1)",
    "a(n:2:-1)",
    "a(::2)",
    "b(:, 0)",
    "b(1, :)",
    "b(n:0:-2, 1)",
    "w",
]
VECTOR_USES = """
    v({0}) = v({0} + 1) + 100
    v({0} + 1:) = v({0} + 1:) + 1
    v(:{0} + 1) = 2*v({0} + 1:{0}:-1)
    v({0}::2) = v({0}::2) - 3
    v = v + 1
    x = x + size(v) + 10*lbound(v, 1) + 100*ubound(v, 1) + sum(ubound(v)) + maxloc(v, 1)"""
MATRIX_USES = """
    v({0}, 2) = v({0} + 1, 1) + 100
    v(:, 1) = v(:, 1) + v(:, 2)
    v({0}, :) = v({0}, :) + 1
    x = x + sum(v) + sum(shape(v)*[1, 10]) + 100*sum(lbound(v))"""


def check(program, actuals, declaration, uses, local="", start=""):
    case = program(
        start + "\n".join(f"call f({actual}, n, s)" for actual in actuals),
        real="a(-1:n), b(0:n, -1:3), c(2, n, 4), s",
        local=local,
        contains=f"subroutine f(v, k, x)\ninteger k\nreal(8) x, {declaration}\n{uses}\nend",
    )
    for call in case.routine().walk(Call):
        if type(call) is Call:
            InlineTrans().apply(call)
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    ("declaration", "lower"),
    [("v(:)", "1"), ("v(0:)", "0"), ("v(k:)", "k"), ("v(3)", "1"), ("v(k-1:k+1)", "k - 1")],
)
def test_vectors(program, declaration, lower):
    local, start = "real(8), allocatable :: w(:)", "w = a\n"
    check(program, VECTORS, declaration, VECTOR_USES.format(lower), local, start)


@pytest.mark.parametrize(
    ("declaration", "lower", "actuals"),
    [
        ("v(:, :)", "1", ["b", "b(2:, ::2)", "c(:, 2, :)", "c(1, n:1:-1, 2:3)"]),
        ("v(-2:, :)", "-2", ["b", "b(2:, ::2)", "c(:, 2, :)"]),
        ("v(k + 1, 2)", "1", ["b", "b(0, 1)", "b(:, 1:)", "b(0:n, :2)"]),
        ("v(0:1, k)", "0", ["c", "c(1, 1, 3)", "c(:, :, 2)"]),
    ],
)
def test_matrices(program, declaration, lower, actuals):
    check(program, actuals, declaration, MATRIX_USES.format(lower))


def test_an_element_starts_a_vector(program):
    check(program, ["a(2)", "b(0, 2)"], "v(k - 2)", VECTOR_USES.format(1))


def test_an_assumed_size(program):
    check(program, ["a", "a(3)", "b(2, :)"], "v(0:*)", "v(0) = v(2)\nv(:1) = v(:1) + lbound(v, 1)")


def test_a_vector_is_seen_as_a_matrix(program):
    check(program, ["a", "a(1)"], "v(0:1, 3)", "v(0, 2) = 50\nv(1, 3) = v(1, 1)")


def test_an_empty_section_has_the_bounds_of_any_empty_array(program):
    check(program, ["a(3:2)", "a(5:1)"], "v(5:)", "x = x + lbound(v, 1) + 10*ubound(v, 1)\nv = 0")


def test_a_vector_may_not_run_into_the_next_column(program):
    with pytest.raises(TransformationError) as refusal:
        check(program, ["b(2, 1)"], "v(k)", "v = 0")
    assert refusal.value.code == "array-shape"
