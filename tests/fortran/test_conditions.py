"""The conditions of #if lines."""

import random
import subprocess

import pytest

from psytrans.fortran.conditions import Macros


def truth(text, **known):
    macros = Macros()
    for name, body in known.items():
        if body is None:
            macros.undefine(name)
        else:
            macros.define(name, body)
    return macros.truth(macros.condition("if", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("defined(ON) && !defined OFF", True),
        ("defined OPEN", None),
        ("defined(OPEN) || ON", True),
        ("OPEN && OFF", False),
        ("OPEN && ON", None),
        ("OPEN > 3", None),
        ("OFF == 0", True),
        ("SUM * 3 == 7", True),
        ("ALIAS", None),
        ("SELF", None),
        ("-7 / 2 == -3 && -7 % 2 == -1", True),
        ("010 == 8 && 0x10L == 16", True),
        ("ON ? OFF : OPEN", False),
        ("1 / 0", None),
        ("-1 < 0u", None),
        ("VERSION_AT_LEAST(3, 1)", None),
        ("(", None),
    ],
)
def test_open_macros_leave_open_only_what_depends_on_them(text, expected):
    known = {"ON": "1", "OFF": None, "SUM": "1 + 2", "ALIAS": "OPEN", "SELF": "SELF"}
    assert truth(text, **known) is expected


def test_closed_conditions_agree_with_the_compiler():
    rng = random.Random(5)
    operators = ["+", "-", "*", "<", "<=", ">", "==", "!=", "&&", "||", "&", "|", "^"]

    def expression(depth):
        if depth == 0:
            return rng.choice(["0", "1", "3", "A", "B", "defined(A)", "defined B"])
        left, right = expression(depth - 1), expression(rng.randrange(depth))
        shape = rng.choice(["{} {} {}", "({} {} {})", "!({} {} {})", "(- {} {} {}) / 2"])
        return shape.format(left, rng.choice(operators), right)

    texts = [expression(3) for _ in range(300)]
    source = "".join(f"#if {text}\nTrue\n#else\nFalse\n#endif\n" for text in texts)
    command = ["gfortran", "-E", "-cpp", "-P", "-x", "f95-cpp-input", "-DA=2", "-"]
    printed = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    assert [str(truth(text, A="2", B=None)) for text in texts] == printed.stdout.split()
