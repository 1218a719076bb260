"""A recorded schedule, and its recipe, give the same bytes again."""

import pytest
from workload import WORKLOADS

import psytrans
from psytrans.config import load_config, using_config
from psytrans.psyir import Call
from psytrans.tools.record import Recording
from psytrans.transformations import InlineTrans


def assert_repeatable(folder, tree, read):
    (folder / "log.json").write_text(Recording.of(tree).as_json())
    replayed, cooked, script = read(), read(), {}
    exec(psytrans.recipe(tree), script)
    with using_config(load_config()):
        psytrans.replay(replayed, folder / "log.json")
        script["trans"](cooked)
    assert psytrans.write(replayed) == psytrans.write(cooked) == psytrans.write(tree)
    assert psytrans.diff(cooked, folder / "log.json") == []


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda path: path.name)
@pytest.mark.parametrize(
    ("schedule", "settings"),
    [("opencl", {}), ("opencl", {"device_kind": "gpu"}), ("openmp", {"reproducible": True})],
    ids=["cpu", "gpu", "openmp"],
)
def test_an_automatic_schedule_is_repeatable(tmp_path, workload, schedule, settings):
    tree = psytrans.read(workload / "kernel.f90")
    with using_config(load_config(overrides=settings)):
        psytrans.schedule(tree, schedule)
        assert Recording.of(tree).applied
        assert_repeatable(tmp_path, tree, lambda: psytrans.read(workload / "kernel.f90"))


def test_a_step_may_name_a_routine_of_another_file(tmp_path):
    (tmp_path / "lib.f90").write_text("module lib\ncontains\nsubroutine sub(a)\na = 1\nend\nend\n")

    def read():
        return psytrans.parse("use lib\ncall sub(x)\nend\n", include_dirs=[tmp_path])

    tree = read()
    (call,) = tree.walk(Call)
    InlineTrans().apply(call, routine=call.get_callees()[0])
    assert_repeatable(tmp_path, tree, read)


def test_a_recipe_stops_where_the_script_edited_the_tree():
    tree, script = psytrans.parse("x = 1\ny = 2\nend\n"), {}
    tree.children[0].children[0].detach()
    exec(psytrans.recipe(tree), script)
    with pytest.raises(psytrans.PsytransError, match="write step 1 by hand"):
        script["trans"](tree)


def test_a_file_s_name_stays_text_in_its_recipe(tmp_path):
    path = tmp_path / "é'\nraise SystemExit #.f90"
    path.write_text("end\n")
    script = {}
    exec(psytrans.recipe(psytrans.read(path)), script)
    assert script["trans"](None) is None
