"""Random transformations of random loop nests must keep every bit of the results.

PSYTRANS_FUZZ_BATCHES makes a long run, and PSYTRANS_FUZZ_SEED another one.
"""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from random_programs import Generator, driver
from support import run_fortran

import psytrans
from psytrans import psyir as ir
from psytrans import transformations
from psytrans.transformations import TransformationError

FIRST_SEED = int(os.environ.get("PSYTRANS_FUZZ_SEED", "0"))
BATCHES = int(os.environ.get("PSYTRANS_FUZZ_BATCHES", "1"))
ROUTINES_IN_BATCH = 40


def nodes(kind, is_wanted=lambda node: True):
    return lambda work: [(node,) for node in work.walk(kind) if is_wanted(node)]


def intrinsics(*names):
    return nodes(ir.IntrinsicCall, lambda call: call.intrinsic.name in names)


def neighbouring_loops(work):
    pairs = [(loop, loop.next_sibling) for loop in work.walk(ir.Loop)]
    return [pair for pair in pairs if isinstance(pair[1], ir.Loop)]


def siblings(work):
    return [(a, b) for body in work.walk(ir.Schedule) for a in body for b in body if a is not b]


LOOPS = nodes(ir.Loop)
NESTS = nodes(ir.Loop, lambda loop: len(loop.walk(ir.Loop)) > 1)

#: For each transformation, its possible targets and the values of its options.
STEPS = {
    "LoopFuseTrans": (neighbouring_loops, {}),
    "LoopFissionTrans": (LOOPS, {"at": [None, 1, 2]}),
    "LoopSwapTrans": (NESTS, {}),
    "ChunkLoopTrans": (LOOPS, {"chunksize": [1, 2, 3]}),
    "LoopTilingTrans": (NESTS, {"tiledims": [[2, 3], [3, 2], [2, 2, 2]]}),
    "LoopTiling2DTrans": (NESTS, {"tilesize": [2]}),
    "LoopUnrollTrans": (LOOPS, {"factor": [None, 2, 3]}),
    "LoopPeelTrans": (LOOPS, {"count": [1, 1, 2], "position": ["first", "last"]}),
    "LoopShiftTrans": (LOOPS, {"offset": [-1, 1, 2]}),
    "HoistTrans": (nodes(ir.Assignment, lambda node: node.ancestor(ir.Loop)), {}),
    "HoistLoopBoundExprTrans": (LOOPS, {}),
    "HoistLocalArraysTrans": (nodes(ir.Routine), {}),
    "IncreaseRankLoopArraysTrans": (LOOPS, {"arrays": [["t"], ["u"], ["w"], ["v"]]}),
    "ScalarisationTrans": (LOOPS, {}),
    "ReplaceInductionVariablesTrans": (LOOPS, {}),
    "ReplaceReferenceByLiteralTrans": (nodes(ir.Routine), {}),
    "MoveTrans": (siblings, {"position": ["before", "after"]}),
    "DataNodeToTempTrans": (nodes(ir.DataNode), {}),
    "InlineTrans": (nodes(ir.Call, lambda call: type(call) is ir.Call), {}),
    "ArrayAssignment2LoopsTrans": (nodes(ir.Assignment, lambda node: node.is_array_assignment), {}),
    "ArraySyntax2LoopsTrans": (nodes(ir.Routine), {}),
    "AllArrayAccess2LoopTrans": (nodes(ir.Assignment), {}),
    "Reference2ArrayRangeTrans": (nodes(ir.Reference, lambda node: node.datatype.rank), {}),
    "Intrinsic2CodeTrans": (intrinsics("ABS", "MAX", "MIN"), {}),
    "ArrayIntrinsic2LoopTrans": (intrinsics("SUM", "MAXVAL", "DOT_PRODUCT"), {}),
    "OMPParallelLoopTrans": (LOOPS, {"collapse": [False, True], "privatise_arrays": [False, True]}),
    "OMPCPURoutineTrans": (nodes(ir.Routine), {}),
}
#: The steps that reorder iterations have the most to get wrong.
NAMES = [*STEPS, *["LoopFuseTrans", "LoopSwapTrans", "LoopFissionTrans", "HoistTrans"] * 2]
NAMES += ["OMPParallelLoopTrans"] * 2


def take_step(name, tree, random):
    """Try a transformation on a few targets until one is accepted, and describe that step."""
    find_targets, choices = STEPS[name]
    candidates, before = find_targets(tree.walk(ir.Routine)[0]), psytrans.write(tree)
    if len(before) > 8000:
        return None
    for targets in random.sample(candidates, min(3, len(candidates))):
        options = {option: random.choice(values) for option, values in choices.items()}
        place = targets[0].debug_string().strip().splitlines()[:1]
        try:
            getattr(transformations, name)().apply(*targets, **options)
            psytrans.write(tree)  # The directives must still hold.
        except TransformationError:
            assert psytrans.write(tree) == before, f"{name} refused, but changed the text"
        except Exception as error:
            error.add_note(f"{name} {options} at {place} of\n{before}")
            raise
        else:
            return f"{name} {options} at {place}"
    return None


def results(folder, modules):
    """What each module's routine prints. One compilation serves them all."""
    text = "".join(modules) + driver([f"case{at}" for at in range(len(modules))])
    lines = run_fortran(folder, {"batch.f90": text}).splitlines()
    return [[line for line in lines if line.startswith(f"{at} ")] for at in range(len(modules))]


@pytest.mark.parametrize("batch", range(FIRST_SEED, FIRST_SEED + BATCHES))
def test_random_sequences_keep_the_results(tmp_path, batch):
    originals, outputs, histories = [], [], []

    @seed(batch)
    @settings(
        max_examples=ROUTINES_IN_BATCH,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.randoms(use_true_random=True), st.integers(2, 9))
    def transform(random, length):
        random.seed(f"{batch} {random.random()}")  # Hypothesis starts every batch alike.
        text = Generator(random).module(f"case{len(originals)}")
        path = tmp_path / "case.f90"
        path.write_text(text)
        tree = psytrans.read(path)
        steps = [take_step(name, tree, random) for name in random.choices(NAMES, k=length)]
        originals.append(text)
        outputs.append(psytrans.write(tree))
        histories.append(list(filter(None, steps)))

    transform()
    assert sum(map(len, histories)) > len(histories)
    expected, actual = results(tmp_path, originals), results(tmp_path, outputs)
    for at, history in enumerate(histories):
        assert expected[at]
        assert actual[at] == expected[at], "\n".join([*history, originals[at], outputs[at]])
