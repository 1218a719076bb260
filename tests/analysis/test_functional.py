import pytest

import psytrans
from psytrans.analysis.functional import functional_expression, name_for
from psytrans.transformations import FuseNestsTrans


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "w = a + cshift(b, 1); s = sum(w*w)",
            "let t0 = add(a, cshift(b, 1)) in s = sum(mul(t0, t0))",
        ),
        ("where (a > 0); b = a; elsewhere; b = -a; end where", "b = merge(a, neg(a), gt(a, 0))"),
        (
            "do i = 1, n; w(i) = 2*a(i); end do; do i = 2, n; b(i) = w(i) - w(i-1); end do",
            "let t0 = mul(2, a) in b = sub(t0, t0[i-1])",
        ),
    ],
)
def test_shared_values_are_bound_once(program, body, expected):
    routine = program(body, real="a(n), b(n), s", local="real(8) :: w(n)").routine()
    assert functional_expression(routine.nodes, ["b", "s"]) == expected


def test_a_long_expression_is_spread_over_lines(program):
    routine = program(
        "b = " + " + &\n".join(f"{k}*a" for k in range(30)), real="a(n), b(n)"
    ).routine()
    lines = functional_expression(routine.nodes, ["b"]).splitlines()
    assert len(lines) > 1
    assert max(map(len, lines)) <= 100


def test_a_fused_kernel_leads_back_to_its_source(program):
    case = program(
        "w = a + cshift(b, 1)\ns = sum(w*w)", real="a(n), b(n), s", local="real(8) :: w(n)"
    )
    routine = psytrans.load(case.tree).work
    kernel, first = routine.kernels[0], case.routine().children[0].location.line
    assert kernel.name == "work_s_kernel"
    assert kernel.expression == "let t0 = add(a, cshift(b, 1)) in s = sum(mul(t0, t0))"
    assert kernel.lines == (first, first + 1)
    assert f"// {kernel.expression}\n" in routine.source


def test_fused_code_is_described_by_the_users_names(program):
    body = """
    do j = 0, n+1; do i = 1, n; x = -2*a(i,j); t(i,j) = x*x; end do; end do
    do j = 1, n; do i = 1, n; a(i,j) = t(i,j-1) + t(i,j+1); end do; end do
    """
    routine = program(body, real="a(n,0:n+1)", local="real(8) :: t(n,0:n+1), x").routine()
    tiles, _ = FuseNestsTrans(parallel=True).apply(routine.children[:], routine.children[0])
    assert name_for(tiles, ["t_rows", "a"]) == name_for(tiles, ["t_rows"]) == "work_a"
    assert functional_expression([tiles], ["a"]) == (
        "let t0 = neg(mul(2, a)), t1 = mul(t0, t0) in a = add(t1[i,j-1], t1[i,j+1])"
    )
