"""A library module in one file, and a module that calls it in another."""

from textwrap import dedent

import pytest


@pytest.fixture
def library(source):
    """Make a Case whose `work(n)` runs `body`. The main program calls it twice and prints n."""

    def make(
        routines,
        spec="implicit none",
        body="call sub(n)",
        host="use lib, only: sub\nimplicit none",
        contains="",
        others="",
        lib_name="lib.f90",
        name="case.f90",
    ):
        others, spec, routines, host, body, contains = map(
            dedent, (others, spec, routines, host, body, contains)
        )
        lib = f"{others}\nmodule lib\n{spec}\ncontains\n{routines}\nend module lib\n"
        text = (
            f"module app\n{host}\ncontains\nsubroutine work(n)\ninteger :: n\n{body}\n"
            f"end subroutine work\n{contains}\nend module app\n"
            "program main\nuse app, only: work\nread *, n\ncall work(n)\nprint *, n\n"
            "call work(n)\nprint *, n\nend program main\n"
        )
        return source(text, name=name, files={lib_name: lib})

    return make
