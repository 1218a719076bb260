"""What every transformation gets from the base class."""

from dataclasses import dataclass

import pytest

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError
from psytrans.transformations import OptionError, Transformation, TransformationError


@dataclass
class SetStep(Transformation):
    action = "change this step"
    positional = ("step",)

    step: int = 2
    force: bool = False

    def check(self, loop: ir.Loop):
        if not ir.is_one(loop.step_expr):
            yield Obstacle("has-step", loop.step_expr, "the loop has a step", "remove it")

    def overrules(self, obstacle):
        return self.force

    def rewrite(self, loop: ir.Loop):
        loop.step_expr = ir.integer(self.step)
        if 1 / self.step < 0:
            raise ObstacleError(Obstacle("backwards", loop, "it would run backwards"))
        return loop


class Both(Transformation):
    """A subclass in PSyclone's style, which overrides `apply`."""

    def apply(self, node, options=None):
        for loop in node.walk(ir.Loop):
            SetStep().apply(loop, options=options)


@pytest.fixture
def case(program):
    return program("do i = 1, n\nend do\ndo j = 1, n, k + 1\nend do")


@pytest.fixture
def loop(case):
    return case.routine().walk(ir.Loop)[0]


@pytest.mark.parametrize(
    "apply",
    [
        lambda loop: SetStep(step=3).apply(loop),
        lambda loop: SetStep().apply(loop, step=3),
        lambda loop: SetStep().apply(loop, 3),
        lambda loop: SetStep().apply(loop, {"step": 3}),
        lambda loop: SetStep().apply(loop, options={"step": 3}),
        lambda loop: SetStep(step=5).apply(loop=loop, options={"step": 4}, step=3),
    ],
)
def test_ways_to_give_an_option(loop, apply):
    assert apply(loop) is loop
    assert loop.step_expr.value == "3"


def test_an_option_of_one_call_does_not_stay(loop):
    transformation = SetStep()
    transformation.apply(loop, step=3)
    assert transformation.step == 2


@pytest.mark.parametrize(
    ("options", "message"), [({"stpe": 3}, "Did you mean 'step'"), ({"force": "no"}, "True or")]
)
def test_a_bad_option_is_an_error_and_no_refusal(loop, options, message):
    with pytest.raises(OptionError, match=message) as error:
        SetStep().apply(loop, options)
    assert not isinstance(error.value, TransformationError)


def test_a_wrong_target_is_refused(case):
    with pytest.raises(TransformationError, match="works on a Loop") as refusal:
        SetStep().apply(case.routine())
    assert refusal.value.code == "wrong-target"


def test_a_refusal_gives_the_place_text_reason_and_advice(case):
    with pytest.raises(TransformationError) as refusal:
        SetStep().apply(case.routine().walk(ir.Loop)[1])
    assert refusal.value.value.splitlines() == [
        f"{case.path}:9: SetStep cannot change this step [has-step]",
        "    9 |     do j = 1, n, k + 1",
        "      |                  ^^^^^",
        "The loop has a step.",
        "Try: remove it.",
    ]


@pytest.mark.parametrize(
    ("step", "error", "outcome"),
    [(-1, TransformationError, "refused"), (0, ZeroDivisionError, "failed")],
)
def test_a_rewrite_that_stops_halfway_is_undone(case, loop, step, error, outcome):
    with pytest.raises(error):
        SetStep().apply(loop, step=step)
    assert case.output() == case.source
    assert case.tree.log[0].outcome == outcome


def test_validate_changes_and_logs_nothing(case, loop):
    SetStep().validate(loop)
    with pytest.raises(TransformationError):
        SetStep().validate(loop, step=-1)
    assert (case.output(), case.tree.log) == (case.source, [])


def test_the_log_has_the_target_options_and_what_was_overruled(case):
    SetStep().apply(case.routine().walk(ir.Loop)[1], force=True)
    (step,) = case.tree.log
    assert (step.transformation, step.outcome) == ("SetStep", "applied")
    assert (step.options, step.overruled) == ({"force": True}, ["has-step"])
    assert (step.targets[0].outline, step.targets[0].location.line) == ("Loop j", 9)


def test_a_subclass_that_overrides_apply_gets_rollback_and_the_log(case):
    with pytest.raises(TransformationError):
        Both().apply(case.routine())
    assert case.output() == case.source
    (step,) = case.tree.log
    assert (step.outcome, step.refusal) == ("refused", "has-step")
    assert [inner.transformation for inner in step.steps] == ["SetStep", "SetStep"]


def test_a_tree_from_an_include_path_is_refused(source):
    files = {"lib.f90": "subroutine sub\ndo i = 1, 2\nend do\nend\n"}
    (callee,) = source("call sub\nend\n", files=files).tree.walk(ir.Call)[0].get_callees()
    with pytest.raises(TransformationError, match="KernelModuleInlineTrans") as refusal:
        SetStep().apply(callee.walk(ir.Loop)[0])
    assert refusal.value.code == "read-only"
