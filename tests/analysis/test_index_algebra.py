"""Forms and the simplifier with ranges, against brute force."""

from itertools import product

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import psytrans
from psytrans.analysis import simplified, value_of
from psytrans.analysis.ranges import simplified_within
from psytrans.fortran import parse_expression
from psytrans.psyir import Routine


@pytest.fixture(scope="module")
def table():
    tree = psytrans.parse("subroutine work(i, j, k, m, n)\nend subroutine\n")
    return tree.walk(Routine)[0].symbol_table


def limits_in(table, **texts):
    return {
        table.lookup(name): tuple(parse_expression(end, table) for end in pair)
        for name, pair in texts.items()
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(i + n*j)/n", "j"),
        ("mod(i + n*j, n)", "i"),
        ("(i + n*(j + m*k))/(m*n)", "(i + n * (j + m * k)) / (m * n)"),
        ("modulo(i + n*(j + m*k), m*n)", "i + n * j"),
        ("modulo(i - n, n)", "i"),
        ("(i - n)/n", "(i - n) / n"),
        ("mod(i + n*j, n) + n*((i + n*j)/n)", "i + n * j"),
        ("(i + 1)/n", "(i + 1) / n"),
    ],
)
def test_divisions_that_the_ranges_settle(table, text, expected):
    limits = limits_in(table, i=("0", "n-1"), j=("0", "m-1"), k=("-2", "2"))
    found = simplified_within(parse_expression(text, table), limits)
    assert found.debug_string().replace(" ", "") == expected.replace(" ", "")


TERMS = st.sampled_from(["i", "j", "n", "n*j", "i*j", "n*n", "2*i", "4*j", "1", "3", "(-5)"])
SUMS = st.lists(st.tuples(st.sampled_from("+-"), TERMS), min_size=1, max_size=4).map(
    lambda terms: "(0" + "".join(sign + term for sign, term in terms) + ")"
)
DIVISORS = st.sampled_from(["n", "2", "4", "(-2)", "(n+1)", "(2*n)", "(-n)", "(n*n)"])
FORMATS = st.sampled_from(["({0}/{1})", "mod({0}, {1})", "modulo({0}, {1})", "max({0}, {1})"])
EXPRESSIONS = st.recursive(
    SUMS,
    lambda inner: (
        st.builds(str.format, FORMATS, inner, DIVISORS)
        | st.builds("({} + n*{})".format, inner, inner)
    ),
    max_leaves=3,
)


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(text=EXPRESSIONS, low=st.integers(-2, 1), second=st.integers(-2, 1))
def test_simplifying_keeps_every_value(table, text, low, second):
    node = parse_expression(text, table)
    limits = limits_in(table, i=(f"{low}", f"n + ({low - 1})"), j=(f"{second}", "2"))
    versions = simplified(node), simplified_within(node, limits)
    for n, j in product((1, 2, 3), range(second, 3)):
        for i in range(low, low + n):
            values = {table.lookup("i"): i, table.lookup("j"): j, table.lookup("n"): n}
            wanted = value_of(node, values)
            assert wanted is not None
            assert [value_of(version, values) for version in versions] == [wanted] * 2
