"""GOcean's transformations, and the general ones on a PSy layer."""

import json

import pytest
from gocean_support import kernel, nests

import psytrans
from psytrans import gocean
from psytrans.gocean import GOLoop, InvokeSchedule
from psytrans.psyir import IfBlock, Loop, OMPParallelDoDirective, OpenCLRegion, Routine, integer
from psytrans.transformations import (
    FoldConditionalReturnExpressionsTrans,
    KernelImportsToArguments,
    KernelModuleInlineTrans,
    LoopFuseTrans,
    OptionError,
    TransformationError,
)


def adder(name, points, over="go_internal_pts", read="b(i,j)", **more):
    arguments = f"a readwrite {points}; b read ct 111 111 111"
    return kernel(name, arguments, f"a(i,j) = a(i,j) + 2*{read}", over, **more)


ON_T, ON_U, ON_V = adder("on_t", "ct"), adder("on_u", "cu"), adder("on_v", "cv")
WHOLE, EVERY = adder("whole", "cf", "go_all_pts"), adder("every", "every")
RIM = adder("rim", "cv", "go_external_pts")
ALL = (ON_T, ON_U, ON_V, WHOLE, EVERY, RIM)


def fuse_all(loops):
    for loop in loops[1:]:
        LoopFuseTrans().apply(loops[0], loop)
    return loops[0]


def assert_replays(case, layer):
    log = case.folder / "steps.json"
    log.write_text(json.dumps(psytrans.record(layer)))
    psytrans.replay(again := case.layer(), log)
    assert psytrans.write(again) == psytrans.write(layer)


def assert_refused(code, layer, transformation, *targets):
    before = psytrans.write(layer)
    with pytest.raises(TransformationError) as refusal:
        transformation.apply(*targets)
    assert refusal.value.code == code
    assert psytrans.write(layer) == before


@pytest.mark.parametrize(
    "calls",
    [
        "on_u(u, t), on_v(v, u), on_t(t2, v)",
        "every(t2, t), on_u(u, t2), whole(f, u), on_u(u, f), rim(v, u)",
        # The second field has no points at all.
        "on_u(u, t), on_t(pair(1), t), on_v(v, t)",
    ],
)
def test_fusion_covers_the_union_in_a_perfect_nest(ocean, calls):
    case = ocean(f"pair(1)%internal%ystart = 99\ncall invoke({calls})", *ALL)
    layer = case.layer()
    outer = fuse_all(nests(layer))
    fuse_all(list(outer.loop_body))
    assert len(layer.walk(Loop)) == 2
    guards = outer.loop_body[0].loop_body.children
    assert [len(guard.kernels()) for guard in guards] == [1] * len(layer.kernels())
    assert gocean.GOceanOMPParallelLoopTrans().apply(outer, collapse=2).collapse == 2
    case.assert_runs_as_generated(layer)


def test_fusion_of_equal_bounds_needs_no_guard(ocean):
    layer = ocean("call invoke(on_t(t, t2), on_t(t, u))", ON_T).layer()
    fuse_all(list(fuse_all(nests(layer)).loop_body))
    assert not layer.walk(IfBlock)


def test_fusion_from_the_right_and_of_inlined_kernels(ocean):
    near = kernel("near", "a readwrite cu", "if (a(i+1,j) > 0) a(i,j) = -a(i,j)")
    case = ocean("call invoke(every(t2, t), on_v(v, t), near(u))", EVERY, ON_V, near)
    layer = case.layer()
    for call in layer.kernels():
        gocean.KernelInlineTrans().apply(call)
    first, *others = nests(layer)
    fuse_all(list(fuse_all([first, fuse_all(others)]).loop_body))
    case.assert_runs_as_generated(layer)


@pytest.mark.parametrize(("read", "level"), [("b(i,j+1)", "outer"), ("b(i+1,j)", "inner")])
def test_fusion_refuses_to_read_ahead(ocean, read, level):
    case = ocean("call invoke(on_t(t, t2), ahead(u, t))", ON_T, adder("ahead", "cu", read=read))
    layer = case.layer()
    if level == "inner":
        fuse_all(nests(layer))
    loops = [loop for loop in layer.walk(GOLoop) if loop.loop_type == level]
    assert_refused("reversed-dependence", layer, LoopFuseTrans(), *loops)
    case.assert_runs_as_generated(layer)


def test_a_kernel_that_reads_its_own_results_is_not_shared_out(ocean):
    sweep = kernel("sweep", "a readwrite ct 000 010 010", "a(i,j) = a(i,j) + a(i,j-1)")
    case = ocean("call invoke(sweep(t))", sweep)
    layer = case.layer()
    assert_refused("carried-dependence", layer, gocean.GOceanOMPParallelLoopTrans(), *nests(layer))
    psytrans.schedule(layer, "openmp")
    (directive,) = layer.walk(OMPParallelDoDirective)
    assert directive.ancestor(Loop) is None
    case.assert_runs_as_generated(layer)


@pytest.mark.parametrize(("read", "is_legal"), [("a(i,j)", True), ("a(i,j-1)", False)])
def test_a_kernel_may_give_a_field_other_extents(ocean, read, is_legal):
    flat = kernel("flat", "a(n,8) readwrite ct; n read i_scalar", f"a(i,j) = 2*{read}")
    case = ocean("call invoke(flat(t, 6))", flat)
    layer, share = case.layer(), gocean.GOceanOMPParallelLoopTrans()
    if is_legal:
        share.apply(*nests(layer))
        case.assert_runs_as_generated(layer)
    else:
        assert_refused("carried-dependence", layer, share, *nests(layer))


@pytest.mark.parametrize("second", ["flat(t, 7)", "on_t(t2, t)"])
def test_two_shapes_of_one_field_are_not_taken_to_match(ocean, second):
    flat = kernel("flat", "a(n,8) readwrite ct; n read i_scalar", "a(i,j) = j + a(i,j)")
    layer = ocean(f"call invoke(flat(t, 6), {second})", flat, ON_T).layer()
    assert_refused("reversed-dependence", layer, LoopFuseTrans(), *nests(layer))


def test_constant_bounds_keep_the_points(ocean):
    slope = adder("slope", "cu", read="b(i+1,j)")
    case = ocean("call invoke(slope(u, t), on_v(v, t), every(t2, t), on_u(u, v))", slope, *ALL)
    layer = case.layer(halos=True)
    fuse_all(nests(layer)[:2])
    (invoke,) = layer.walk(InvokeSchedule)
    assert len(gocean.GOConstLoopBoundsTrans().apply(invoke)) == 4 + 4 + 2
    assert not any("%" in bound.debug_string() for x in layer.walk(Loop) for bound in x.nodes[:2])
    case.assert_runs_as_generated(layer)


SHARED = "call invoke(drag(u), drag(v))\ncall invoke(drag(u2), rim(v2, t))"
DRAG = kernel("drag", "a readwrite cu", "a(i,j) = a(i,j) + rank + ranks", module="use ranks_mod")


def prepare_for_opencl(call):
    KernelImportsToArguments().apply(call)
    KernelModuleInlineTrans().apply(call)
    gocean.GOMoveIterationBoundariesInsideKernelTrans().apply(call)
    FoldConditionalReturnExpressionsTrans().apply(call.get_callees()[0])
    call.set_opencl_options({"local_size": 4, "queue_number": 2})


@pytest.mark.parametrize("chosen", [[1], [0, 1, 2, 3], [2, 2, 0]])
def test_a_shared_kernel_has_one_copy_whichever_calls_are_changed(ocean, chosen):
    case = ocean(SHARED, DRAG, RIM)
    layer = case.layer()
    for at in chosen:
        prepare_for_opencl(layer.kernels()[at])
    (copy,) = [routine for routine in layer.walk(Routine) if routine.name.startswith("drag")]
    assert len(copy.symbol_table.argument_list) == 3 + 2 + 4
    stops = [loop.stop_expr.debug_string() for loop in nests(layer)]
    assert {at for at, stop in enumerate(stops) if stop.startswith("size")} == set(chosen)
    case.assert_runs_as_generated(layer)


def test_bounds_that_may_pass_the_array_are_kept(ocean):
    wide = "integer, parameter :: wide = 9"
    shifted = kernel("shifted", "a write ct", "a(i+1,j) = 0", "wide", module=wide)
    case = ocean("call invoke(shifted(t))", shifted)
    spaces = {"iteration_spaces": "go_offset_ne:go_ct:wide:2:3:0:4"}
    layer = case.layer(**spaces)
    gocean.GOMoveIterationBoundariesInsideKernelTrans().apply(*layer.kernels())
    assert case.results(layer) == case.results(case.layer(**spaces))


def test_bounds_stay_outside_kernels_that_share_a_loop(ocean):
    layer = ocean("call invoke(on_u(u, t), on_v(v, t))", *ALL).layer()
    fuse_all(nests(layer))
    move = gocean.GOMoveIterationBoundariesInsideKernelTrans()
    assert_refused("shared-loop", layer, move, layer.kernels()[0])


def test_bounds_stay_outside_a_kernel_whose_loop_has_a_step(ocean):
    layer = ocean("call invoke(on_t(t, t2))", ON_T).layer()
    layer.walk(Loop)[1].step_expr = integer(2)
    move = gocean.GOMoveIterationBoundariesInsideKernelTrans()
    assert_refused("changed-loop", layer, move, layer.kernels()[0])


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_the_opencl_recipe_runs_and_replays(ocean, kind):
    case = ocean(SHARED, DRAG, RIM)
    layer = case.layer()
    for call in layer.kernels():
        prepare_for_opencl(call)
    for invoke in layer.invokes.invoke_list:
        gocean.GOOpenCLTrans(device_kind=kind).apply(invoke.schedule, {"end_barrier": True})
    assert [region.local_size for region in layer.walk(OpenCLRegion)] == [4, 4]
    case.assert_runs_as_generated(layer)
    assert_replays(case, layer)


@pytest.mark.parametrize("options", [{"local_size": 0}, {"queue_number": "a"}, {"size": 4}])
def test_bad_opencl_options(ocean, options):
    (call,) = ocean("call invoke(on_t(t, t2))", ON_T).layer().kernels()
    with pytest.raises(OptionError):
        call.set_opencl_options(options)


@pytest.mark.parametrize("schedule", ["fuse", "openmp", "opencl"])
def test_the_schedules_keep_results_and_replay(ocean, schedule):
    ahead = adder("ahead", "cu", read="b(i,j+1)")
    behind = adder("behind", "cv", read="b(i,j-1)")
    calls = "on_t(t, t2), on_u(u, t), behind(v, u), ahead(u2, v), rim(v2, t), every(t2, u2)"
    case = ocean(f"call invoke({calls})", ahead, behind, *ALL)
    layer = case.layer()
    psytrans.schedule(layer, schedule)
    if schedule == "fuse":
        assert len(nests(layer)[0].kernels()) == 3
    if schedule == "openmp":
        assert len(layer.walk(OMPParallelDoDirective)) == len(nests(layer)) < 6
    case.assert_runs_as_generated(layer)
    assert_replays(case, layer)
