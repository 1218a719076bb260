"""Halo exchanges follow what the kernels' bodies do."""

import pytest
from gocean_support import LIBRARY, kernel, nests

import psytrans
from psytrans.analysis import RefusalError
from psytrans.gocean import GOceanOMPLoopTrans, GOLoop, HaloExchange
from psytrans.transformations import (
    ACCEnterDataTrans,
    ACCLoopTrans,
    ACCParallelTrans,
    LoopFuseTrans,
    MoveTrans,
    OMPParallelTrans,
    TransformationError,
)

SCALE = kernel("scale", "a write ct; b read ct", "a(i,j) = 2*b(i,j)")
SMOOTH = kernel("smooth", "a write ct; b read ct 010 010 010", "a(i,j) = b(i,j-1) + 3*b(i,j+1)")
SLOPE = kernel("slope", "a write cv; b read ct 010 010 000", "a(i,j) = b(i,j+1) - 2*b(i,j)")


def outline(layer):
    """The field of each exchange, and "-" for each nest."""
    nodes = layer.walk((HaloExchange, GOLoop), stop_type=GOLoop)
    return " ".join("-" if isinstance(node, GOLoop) else node.field.name for node in nodes)


def test_a_halo_is_exchanged_only_when_it_is_read_and_stale(ocean):
    case = ocean(
        """
        call invoke(scale(t, t2), smooth(t2, t), slope(v, t), scale(t, t2), slope(v2, t))
        call invoke(smooth(t2, t))
        """,
        *(SCALE, SMOOTH, SLOPE),
    )
    layer = case.layer(halos=True)
    assert (outline(layer), outline(case.layer())) == ("- t - - - t - t -", "- - - - - -")
    assert not layer.warnings
    serial = case.results(case.layer())[0]
    assert case.results(layer, ranks=2) == [serial]
    assert case.results(case.layer(), ranks=2) != [serial]


@pytest.mark.parametrize(
    ("dummy", "body", "is_exchanged", "is_reported"),
    [
        ("b", "a(i,j) = b(i,j) + size(b, 1)", False, False),
        ("b", "a(i,j) = b(i-1,j)", True, True),
        ("b", "k = j + 1; a(i,j) = b(i,k)", True, True),
        ("b", "do k = -1, 1; a(i,j) = b(i+k,j); end do", True, True),
        ("b", "a(i,j) = sum(b(i,j-1:j))", True, True),
        ("b", "a(i,j) = above(b)\ncontains\nreal function above(x)\n real(go_wp) :: x(:,:)\n"
              "above = x(i,j+1)\nend function", True, True),
        ("b", "a(i,j) = b(i, int(a(i,j)))", True, False),
        ("b", "call unknown(b)", True, False),
        ("b(0:,0:)", "a(i,j) = b(i-1,j-1)", False, False),
        ("b(0:,0:)", "a(i,j) = b(i,j)", True, True),
    ],
)  # fmt: skip
def test_the_body_gives_the_stencil(ocean, dummy, body, is_exchanged, is_reported):
    liar = kernel("liar", f"a write ct; {dummy} read ct", body, local="integer :: k")
    layer = ocean("call invoke(liar(t, t2))", liar).layer(halos=True)
    assert outline(layer) == ("t2 -" if is_exchanged else "-")
    assert bool(layer.warnings) == is_reported


def test_a_mismatch_quotes_both_lines(ocean):
    liar = kernel("liar", "a write ct; b read ct 000 011 000", "a(i,j) = b(i+1,j) - b(i,j-1)")
    (warning,) = ocean("call invoke(liar(t, t2), liar(t2, t))", liar).layer().warnings
    assert "liar.f90:17: warning" in warning
    assert "    7 |       go_arg(go_read, go_ct, go_stencil(000, 011, 000))]" in warning
    assert "   17 |     a(i,j) = b(i+1,j) - b(i,j-1)" in warning


def test_a_stencil_that_the_body_does_not_use_costs_nothing(ocean):
    modest = kernel("modest", "a write ct; b read ct 111 111 111", "a(i,j) = b(i,j)")
    layer = ocean("call invoke(modest(t, t2))", modest).layer(halos=True)
    assert (outline(layer), layer.warnings) == ("-", ())


def test_a_write_that_is_not_declared_makes_the_halo_stale(ocean):
    liar = kernel("liar", "a write ct; b read ct", "a(i,j) = 1; b(i,j) = j")
    case = ocean("call invoke(slope(v, t), liar(t2, t), slope(v2, t))", liar, SLOPE)
    layer = case.layer(halos=True)
    assert outline(layer) == "t - - t -"
    assert "declared GO_READ" in layer.warnings[0]


@pytest.mark.parametrize(
    ("body", "code"), [("a(i,j+1) = b(i,j)", "halo-write"), ("a(i,j) = b(i,j+2)", "halo-depth")]
)
@pytest.mark.parametrize("library", [True, False])
def test_what_no_exchange_could_mend_is_refused(ocean, body, code, library):
    far = kernel("far", "a write ct; b read ct 020 010 000", body)
    case = ocean("call invoke(far(t, t2))", far)
    with pytest.raises(RefusalError) as refusal:
        case.layer(halos=True, library=library)
    assert refusal.value.code == code
    assert outline(case.layer()) == "-"


def test_a_library_with_deep_halos_is_told_the_depth(ocean):
    far = kernel("far", "a write ct; b read ct 020 010 000", "a(i,j) = b(i,j+2)")
    case = ocean("call invoke(smooth(t2, t), far(u, t), slope(v, t))", SMOOTH, far, SLOPE)
    deep = LIBRARY[2].read_text().replace("field%data(:, 1), +1", "field%data(:, depth), +1")
    (case.folder / "fields.f90").write_text(deep)
    exchanges = case.layer(halos=True).walk(HaloExchange)
    assert [call.arguments[0].value for call in exchanges] == ["1", "2"]


def test_fusion_moves_an_exchange_ahead_if_it_can(ocean):
    case = ocean("call invoke(smooth(u, t), slope(v, t2), smooth(t, v))", SMOOTH, SLOPE)
    layer = case.layer(halos=True)
    first, second, third = nests(layer)
    LoopFuseTrans().apply(first, second)
    assert outline(layer) == "t t2 - v -"
    with pytest.raises(TransformationError) as refusal:
        LoopFuseTrans().apply(first, third)
    assert refusal.value.code == "halo-exchange"
    assert case.results(layer, ranks=2) == case.results(case.layer())[:1]


def test_threads_never_share_an_exchange(ocean):
    case = ocean("call invoke(smooth(t2, t), slope(v, t2))", SMOOTH, SLOPE)
    layer = case.layer(halos=True)
    for loop in nests(layer):
        GOceanOMPLoopTrans().apply(loop)
    (invoke,) = layer.invokes
    OMPParallelTrans().apply(invoke.schedule.children)
    assert psytrans.write(layer).count("!$omp single\n    call t") == 2
    assert case.results(layer, ranks=2) == case.results(case.layer())[:1]


@pytest.mark.parametrize("schedule", ["fuse", "openmp", "opencl"])
def test_the_schedules_keep_exchanges_right(ocean, schedule):
    case = ocean(
        """
        do n = 1, 2
          call invoke(smooth(t2, t), slope(v, pair(1)), slope(v2, t2), scale(t, t2))
        end do
        """,
        *(SCALE, SMOOTH, SLOPE),
    )
    layer = case.layer(halos=True)
    psytrans.schedule(layer, schedule)
    assert case.results(layer, ranks=2) == case.results(case.layer())[:1]


@pytest.mark.parametrize("library", [True, False])
def test_an_exchange_stays_between_the_write_and_the_read(ocean, library):
    case = ocean("call invoke(scale(u, t), scale(t2, t), smooth(v, t2))", SCALE, SMOOTH)
    (invoke,) = case.layer(halos=True, library=library).invokes
    other, write, exchange, read = invoke.schedule.children
    for targets in ((exchange, write), (read, exchange)):
        with pytest.raises(TransformationError) as refusal:
            MoveTrans().apply(*targets)
        assert refusal.value.code == "reversed-dependence"
    MoveTrans().apply(other, exchange, position="after")


def test_openacc_brings_a_field_back_for_its_exchange(ocean):
    case = ocean("call invoke(scale(t2, t), smooth(t, t2))", SCALE, SMOOTH)
    layer = case.layer(halos=True)
    for loop in nests(layer):
        ACCParallelTrans().apply(ACCLoopTrans().apply(loop))
    ACCEnterDataTrans().apply(layer.invokes.get("0").schedule)
    assert (
        "!$acc update self(t2%data) if_present\n    call t2%halo_exchange(1)\n"
        "    !$acc update device(t2%data) if_present\n"
    ) in psytrans.write(layer)
