"""Random chains of stencils, scheduled automatically, against gfortran's run of the original."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from psytrans.scheduling import schedule_fused, schedule_openmp

FIELDS, WORK = ["a", "b"], ["t", "u", "v"]
SHAPE = "(-1:6,-2:n+3)"
offsets = st.sampled_from(["", "", "-1", "+1", "+2"])


@st.composite
def stage(draw, known):
    target = draw(st.sampled_from(FIELDS + WORK))
    sources = draw(st.lists(st.sampled_from(known), min_size=1, max_size=3))
    terms = [
        f"{name}(i,j)" if name == target else f"{name}(i{draw(offsets)},j{draw(offsets)})"
        for name in sources
    ]
    value = f"mod({' + '.join(terms)} + j, 97)"
    form = draw(st.sampled_from(["nest"] * 5 + ["whole", "guarded", "row", "sum", "scalar"]))
    rows = draw(st.sampled_from(["1, n", "1, n", "0, n+1", "2, n-1", "n/2, n"]))
    if target not in known or form == "whole":
        fill = f"{target} = {draw(st.integers(0, 3))}\n"
        known.append(target)
    else:
        fill = ""
    statement = {
        "guarded": f"if (mod(i + j, 3) > 0) {target}(i,j) = {value}",
        "sum": f"s = s + {value}",
        "scalar": f"x = {value}; {target}(i,j) = x + mod(s, 5)",
    }.get(form, f"{target}(i,j) = {value}")
    if form == "row":
        row = draw(st.sampled_from(["1", "n"]))
        return (
            f"{fill}do i = 1, 4; {target}(i,{row}) = {sources[0]}(i,{row}{draw(offsets)}); end do\n"
        )
    return f"{fill}do j = {rows}; do i = 1, 4; {statement}; end do; end do\n"


@st.composite
def bodies(draw):
    known = list(FIELDS)
    before = "".join(draw(stage(known)) for _ in range(draw(st.integers(0, 1))))
    chain = "".join(draw(stage(known)) for _ in range(draw(st.integers(2, 6))))
    return before + (f"do k = 1, 2\n{chain}end do\n" if draw(st.booleans()) else chain)


@pytest.mark.parametrize("schedule", [schedule_fused, schedule_openmp])
@settings(
    max_examples=int(os.environ.get("PSYTRANS_EXAMPLES", "12")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(body=bodies(), n=st.sampled_from([70, 70, 130, 3, 0]))
def test_a_schedule_keeps_the_results(program, schedule, body, n):
    arrays = ", ".join(name + SHAPE for name in FIELDS)
    local = "integer :: x, " + ", ".join(name + SHAPE for name in WORK)
    case = program(body, integer=f"{arrays}, s", local=local)
    schedule(case.routine())
    case.assert_runs_like_original(n=n)
