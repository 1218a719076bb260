"""Values in a log, and documents that are no log."""

import json

import pytest

import psytrans
from psytrans.psyir import Intrinsic, Operator
from psytrans.psyir.log import Step, Target, Unrecorded
from psytrans.tools.record import LogError, Recording

OPTIONS = {"how": Operator.ADD, "what": Intrinsic.MAX, "table": {"a": [Target("work.loop1"), 2]}}


def tree_after(options):
    tree = psytrans.parse("subroutine work\ndo i = 1, 2\nend do\nend\n")
    step = Step("ChunkLoopTrans", [Target("work.loop1")], options, True, 1, "applied")
    tree.log.append(step)
    return tree


def test_every_kind_of_value_is_read_back(tmp_path):
    options = OPTIONS | {"own": Unrecorded("Thing")}
    (tmp_path / "log.json").write_text(json.dumps(psytrans.record(tree_after(options))))
    assert Recording.read(tmp_path / "log.json").steps[0].options == options


def test_a_recipe_spells_every_kind_of_value():
    class Spy:
        def apply(self, loop, **options):
            given.update(options)

    tree, script, given = tree_after(OPTIONS), {}, {}
    exec(psytrans.recipe(tree), script)
    script["ChunkLoopTrans"] = Spy
    script["trans"](tree)
    assert given == OPTIONS | {"table": {"a": [tree.find("work.loop1"), 2]}}


def nested(wrap, innermost):
    for _ in range(60):
        innermost = wrap(innermost)
    return innermost


STEP = {"transformation": "ChunkLoopTrans", "outcome": "applied"}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (STEP | {"outcome": "done"}, "step 1: 'outcome' must be"),
        (STEP | {"settings": {"device": "1"}, "steps": [STEP]}, "step 1: .* setting 'device'"),
        (STEP | {"arguments": nested(lambda inner: [inner], 1)}, "value is nested too deeply"),
        (nested(lambda inner: STEP | {"steps": [inner]}, STEP), "steps are nested too deeply"),
    ],
)
def test_a_fault_in_a_log_has_its_place(tmp_path, step, message):
    log = {"format": "psytrans log", "version": 1, "steps": [step]}
    (tmp_path / "log.json").write_text(json.dumps(log))
    with pytest.raises(LogError, match=message):
        Recording.read(tmp_path / "log.json")
