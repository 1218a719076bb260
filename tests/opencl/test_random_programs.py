"""Random expressions in random nests give what gfortran gives, bit for bit."""

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

#: Each is defined for all operands, and none lets a value grow far.
FORMS = {
    "I": [
        "({I} + {I})",
        "({I} - {I})",
        "(-{I})",
        "mod({I}*{I}, 23)",
        "({I}/(abs({I}) + 1))",
        "modulo({I}, -5)",
        "sign({I}, {I})",
        "max({I}, {I}, {I})",
        "ieor({I}, {I})",
        "mod({I}, 4)**3",
        "merge({I}, {I}, {L})",
        "nint(max(-9d0, min(9d0, {R})))",
        "floor(max(-9d0, min(9d0, {R})))",
    ],
    "R": [
        "({R} + {R}*{R})",
        "({R} - {I} - {R})",
        "({R}/(abs({R}) + 0.1))",
        "sqrt(abs({R}))",
        "dble(real({R})/3)",
        "min({R}, {R})",
        "dim({R}, {R})",
        "aint({R})",
        "({R})**2",
        "merge({R}, {R}, {L})",
        "dble({I})",
    ],
    "L": ["({I} < {I})", "({R} >= {I})", "({L} .and. .not. {L})", "({L} .neqv. {L})"],
}
LEAVES = {
    "I": ["i", "j", "n", "3", "p(i,j)", "p(j,i-1)", "r(j)"],
    "R": ["0.3d0", "x(i,j)", "x(i+1,j)", "y(j,i)"],
    "L": ["(i > j)", "btest(p(i,j), 0)"],
}
RANGES = ["1, n", "n, 1, -1", "2, n - 1", "1, n, 3", "n - 1, 1, -2", "3, 2"]
STATEMENTS = [
    "a(i,j,@) = {R}",
    "b(j,i,@) = {I}",
    "b(i,j,@) = mod(b(i-1,j,@) + {I}, 101)",
    "a(i,j,@) = a(i,j-1,@)/2 + {R}",
    "t = {R}; a(i,j,@) = t - t*{R}",
    "if ({L}) a(i,j,@) = {R}",
    "if ({L}) cycle",
    "if ({L} .and. {L}) exit",
    "m = m + {I}",
    "top = max(top, {I})",
    "last = {I}",
    "if ({L}) last = i",
    "b(modulo({I}, n),1,@) = b(0,1,@) + 1",
    "do k = 1, mod({I}, 4); b(i,j,@) = b(i,j,@) + k; end do",
]
NESTS = 6


@st.composite
def filled(draw, form, depth):
    """A form, with an expression of the right type for each of its fields."""
    first, *rest = form.split("{")
    for piece in rest:
        kind, after = piece.split("}")
        inner = draw(st.sampled_from(FORMS[kind] if depth else LEAVES[kind]))
        first += draw(filled(inner, draw(st.integers(0, max(0, depth - 1))))) + after
    return first


@st.composite
def nests(draw):
    outer = draw(st.sampled_from(RANGES))
    inner = draw(st.sampled_from([*RANGES, "j, n", "1, j"]))
    forms = draw(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=3))
    body = "\n".join(draw(filled(form, 3)) for form in forms)
    after = draw(st.sampled_from(["", "m = m + i + j"]))
    return f"do j = {outer}\ndo i = {inner}\n{body}\nend do\nend do\n{after}\n"


def wrapped(text):
    lines = (line for statement in text.splitlines() for line in statement.split("; "))
    return "\n".join(
        "&\n&".join(line[at : at + 90] for at in range(0, len(line), 90)) for line in lines
    )


@settings(
    max_examples=4,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    drawn=st.lists(nests(), min_size=NESTS, max_size=NESTS),
    n=st.sampled_from([19, 1, 70]),
    fuse=st.booleans(),
)
def test_random_nests_agree_with_gfortran(program, compare, drawn, n, fuse):
    # Neighbouring nests share their outputs, so that there are dependences between them.
    body = "".join(nest.replace("@", str(1 + at // 2)) for at, nest in enumerate(drawn))
    case = program(
        wrapped(f"i = 0\nj = 0\n{body}"),
        real=f"a(0:n,0:n,{NESTS}), x(0:n+1,n), y(n,n)",
        integer=f"b(0:n,0:n,{NESTS}), p(n,0:n), r(n), m, top, last",
        local="real(8) :: t",
    )
    compare(case, parallel=False, options={"reproducible": True, "fuse": fuse}, n=n)
