"""Random chains of stencils, scheduled automatically, against gfortran's run of the original."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support import run_fortran

import psytrans
from psytrans.scheduling import schedule_fused, schedule_openmp

FIELDS, WORK = ["a", "b"], ["t", "u", "v"]
SHAPE = "(-1:6,-2:n+3,-1:5)"
#: Loop bounds are variables, so that the scheduler takes each direction to be worth fusing along.
DECLARATIONS = {
    "integer": f"a{SHAPE}, b{SHAPE}, s",
    "module": "integer :: m = 4, l = 3",
    "local": "integer :: x, step, w(-1:max(m, l)+2), " + ", ".join(name + SHAPE for name in WORK),
}
RANGES = {
    "i": ["1, m"] * 4 + ["0, m", "2, m"],
    "j": ["1, n", "1, n", "0, n+1", "2, n-1", "n/2, n"],
    "k": ["1, l"] * 4 + ["2, l"],
}
#: What a nest does at each point.
POINTS = {
    "plain": "{point} = {value}",
    "guarded": "if (mod(i + j, 3) > 0) {point} = {value}",
    "sum": "s = s + {value}",
    "scalar": "x = {value}; {point} = x + mod(s, 5)",
    "upwards": "{point} = mod({value} + {target}(i,j,k-1), 89)",
}
#: Stages that are no plain nest.
OTHERS = {
    "column": """do j = {j}; do i = {i}
        x = 0
        do k = l, 1, -1; x = mod(x + {value}, 83); {point} = x; end do
        end do; end do""",
    "private column": """do j = {j}; do i = {i}
        do k = 1, l; w(k) = {value}; end do
        do k = 1, l; {point} = w(l+1-k); end do
        end do; end do""",
    "private row": """do k = {k}; do j = {j}
        do i = 1, m; w(i) = {value}; end do
        do i = 2, m; {point} = w(i) - w(i-1); end do
        end do; end do""",
    "row": """do k = {k}; do i = {i}
        {target}(i,{row},k) = {source}(i,{row}{offset},k)
        end do; end do""",
    "halo": "{target}(:,0,:) = {target}(:,n,:); {target}(:,n+1,:) = {target}(:,1,:)",
    "wide halo": "{target}(:,-1:0,:) = {source}(:,n-1:n,:)",
    "mirror": "{target}(:,n+2,:) = {target}(:,n-1,:) - {source}(:,2,:)",
    "wrapped": """do k = {k}; do j = 1, n
        x = j{offset}; if (x > n) x = 1; if (x < 1) x = x + n
        do i = {i}; {point} = mod({other}(i,x,k) + {other}(i,mod(j-2+n, n)+1,k), 71); end do
        end do; end do""",
    "clamped": """do k = {k}; do j = {j}; do i = {i}
        {point} = {other}(i,min(j+2, n),k) - {other}(i,merge(n, j-1, j == 1),k)
        end do; end do; end do""",
    "level": "{target}(:,:,1) = {source}(:,:,1{offset})",
    "section": "{target}(1:m,1:n,:) = {source}(1:m,1{offset}:n{offset},:) + 1",
    "shift": "{target} = mod(cshift({source}, 0{offset}, {dim}) + {target}, 79)",
    "end-off shift": "{target} = eoshift({source}, 0{offset}, 1, {dim})",
}
AROUND = ["{}"] * 8 + ["if (m > 1) then\n{}\nend if", "if (m < 1) then\ns = 0\nelse\n{}\nend if"]


def one_of(choices):
    return st.sampled_from(list(choices))


@st.composite
def value(draw, known, target, neighbours):
    terms = []
    for name in draw(st.lists(one_of(known), min_size=1, max_size=3)):
        subscripts = [
            index
            + draw(one_of(["", "", "-1", "+1", "+2"])) * (index in neighbours and name != target)
            for index in "ijk"
        ]
        terms.append(f"{name}({','.join(subscripts)})")
    return f"mod({' + '.join(terms)} + j, 97)"


@st.composite
def stage(draw, known, neighbours):
    target = draw(one_of(FIELDS + WORK))
    parts = {index: draw(one_of(ranges)) for index, ranges in RANGES.items()} | {
        "target": target,
        "point": f"{target}(i,j,k)",
        "value": draw(value(known, target, neighbours)),
        "source": draw(one_of(known)),
        "other": draw(one_of([name for name in known if name != target])),
        "offset": draw(one_of(["", "-1", "+1"])),
        "row": draw(one_of(["1", "n"])),
        "dim": draw(st.integers(1, 3)),
    }
    form = draw(one_of(["plain"] * 10 + [*POINTS, *OTHERS]))
    nest = f"do k = {{k}}; do j = {{j}}; do i = {{i}}\n{POINTS.get(form)}\nend do; end do; end do"
    text = draw(one_of(AROUND)).format(OTHERS.get(form, nest).format(**parts))
    if target not in known:
        known.append(target)
        return f"{target} = {draw(st.integers(0, 3))}\n{text}\n"
    return f"{text}\n"


@st.composite
def bodies(draw):
    known, neighbours = list(FIELDS), draw(one_of(["ijk", "ijk", "ij", "j", "k", ""]))
    before = "".join(draw(stage(known, neighbours)) for _ in range(draw(st.integers(0, 1))))
    chain = "".join(draw(stage(known, neighbours)) for _ in range(draw(st.integers(2, 6))))
    return before + (f"do step = 1, 2\n{chain}end do\n" if draw(st.booleans()) else chain)


def examples(count):
    return settings(
        max_examples=int(os.environ.get("PSYTRANS_EXAMPLES", count)),
        derandomize=True,
        database=None,
        # Shrinking would compile hundreds of programs, and these are short already.
        phases=[Phase.generate],
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


sizes = one_of([70, 70, 19, 3, 0])


@pytest.mark.parametrize("schedule", [schedule_fused, schedule_openmp])
@examples(8)
@given(body=bodies(), n=sizes)
def test_a_schedule_keeps_the_results(program, schedule, body, n):
    case = program(body, **DECLARATIONS)
    schedule(case.routine())
    case.assert_runs_like_original(n=n)


def first_values(shape, position):
    """What `wrap_body` starts an argument with."""
    q = np.arange(1, np.prod(shape) + 1)
    values = (7 * q * q + 3 * position * q + position) % 11 - 3
    return values.astype(np.int32).reshape(shape, order="F")


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@examples(3)
@given(body=bodies(), n=sizes)
def test_kernels_keep_the_results(program, kind, body, n):
    case = program(body, **DECLARATIONS)
    expected = run_fortran(case.folder, {case.name: case.source}, stdin=f"{n}\n").split()
    a, b = (first_values((8, n + 6, 7), position) for position in (1, 2))
    s = int(first_values((1,), 3)[0])
    result = psytrans.load(case.tree, device_kind=kind).work(n, a, b, s)
    s = getattr(result, "s", s)  # A scalar comes back only if the routine may change it.
    assert [n, *a.ravel("F"), *b.ravel("F"), s] == list(map(int, expected))
