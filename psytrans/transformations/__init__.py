"""Changes to a tree that keep the program's meaning, or refuse.

Every transformation in a file of this package is a name here. Importing them all would slow
start-up, so the files are searched as text, and each is imported when its class is first used.
"""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from psytrans.transformations.base import OptionError, Transformation, TransformationError

_SUBCLASS = re.compile(rb"\nclass ([A-Z]\w*)\([\w, ]*Trans(?:formation)?\b")
#: The module of each transformation. It is imported on first use, so that start-up stays quick.
_MODULES = {
    "ArrayAccess2LoopTrans": "arrays.array_access_to_loop",
    "AllArrayAccess2LoopTrans": "arrays.array_access_to_loop",
    "ArrayAssignment2LoopsTrans": "arrays.array_assignment_to_loops",
    "ArraySyntax2LoopsTrans": "arrays.array_syntax_to_loops",
    "FuseArrayExpressionsTrans": "arrays.fuse_array_expressions",
    "AllocateOnceTrans": "arrays.allocate_once",
    "LocaliseArrayTrans": "arrays.localise",
    "MakeAllocatableTrans": "arrays.to_heap",
    "SplitArrayTrans": "arrays.split_array",
    "PartialSumsTrans": "loops.partial_sums",
    "DoConcurrent2LoopsTrans": "loops.concurrent",
    "RemoveCyclesTrans": "loops.remove_cycles",
    "ComposeGathersTrans": "arrays.compose_gathers",
    "Reference2ArrayRangeTrans": "arrays.reference_to_range",
    "Intrinsic2CodeTrans": "arrays.intrinsics_to_code",
    "Abs2CodeTrans": "arrays.intrinsics_to_code",
    "Sign2CodeTrans": "arrays.intrinsics_to_code",
    "Min2CodeTrans": "arrays.intrinsics_to_code",
    "Max2CodeTrans": "arrays.intrinsics_to_code",
    "ArrayIntrinsic2LoopTrans": "arrays.intrinsics_to_loops",
    "Sum2LoopTrans": "arrays.intrinsics_to_loops",
    "Product2LoopTrans": "arrays.intrinsics_to_loops",
    "Minval2LoopTrans": "arrays.intrinsics_to_loops",
    "Maxval2LoopTrans": "arrays.intrinsics_to_loops",
    "DotProduct2CodeTrans": "arrays.intrinsics_to_loops",
    "Matmul2CodeTrans": "arrays.intrinsics_to_loops",
    "ACCDataTrans": "openacc.data",
    "ACCEnterDataTrans": "openacc.data",
    "ACCKernelsTrans": "openacc.compute",
    "ACCLoopTrans": "openacc.loop",
    "ACCParallelTrans": "openacc.compute",
    "ACCRoutineTrans": "openacc.routine",
    "ACCUpdateTrans": "openacc.data",
    "MaximalOMPParallelRegionTrans": "openmp.maximal_region",
    "MaximalRegionTrans": "maximal_region",
    "OMPCPURoutineTrans": "openmp.cpu_routine",
    "OMPCriticalTrans": "openmp.regions",
    "OMPDeclareTargetTrans": "openmp.target",
    "OMPLoopTrans": "openmp.loop",
    "OMPMasterTrans": "openmp.regions",
    "OMPMinimiseSyncTrans": "openmp.minimise_sync",
    "OMPParallelLoopTrans": "openmp.loop",
    "OMPParallelTrans": "openmp.regions",
    "OMPSimdTrans": "openmp.simd",
    "OMPSingleTrans": "openmp.regions",
    "OMPTargetTrans": "openmp.target",
    "OMPTaskloopTrans": "openmp.taskloop",
    "OMPTaskwaitTrans": "openmp.taskloop",
    "OpenCLTrans": "opencl",
    "ParallelLoopTrans": "parallel_loop",
    "ParallelRegionTrans": "region",
    "RegionTrans": "region",
    "FoldConditionalReturnExpressionsTrans": "calls.fold_conditional_returns",
    "BlockStepsTrans": "fusion.block_steps",
    "FuseNestsTrans": "fusion.fuse_nests",
    "LoopSinkTrans": "fusion.sink",
    "PropagateSizeTrans": "fusion.propagate",
    "ChooseElementsTrans": "fusion.chosen_elements",
    "ReadEarlyTrans": "fusion.early_reads",
    "RenameScalarTrans": "fusion.rename",
    "SplitIfTrans": "fusion.split_if",
    "SinkFillTrans": "fusion.sink_fill",
    "InlineTrans": "calls.inline",
    "KernelImportsToArguments": "calls.imports_to_arguments",
    "KernelModuleInlineTrans": "calls.kernel_module_inline",
    "LoopTrans": "loops.base",
    "ChunkLoopTrans": "loops.chunk",
    "DataNodeToTempTrans": "loops.to_temporary",
    "HoistLocalArraysTrans": "loops.hoist_local_arrays",
    "HoistLoopBoundExprTrans": "loops.hoist_bounds",
    "HoistTrans": "loops.hoist",
    "IncreaseRankLoopArraysTrans": "loops.increase_rank",
    "LoopFissionTrans": "loops.fission",
    "LoopFuseTrans": "loops.fuse",
    "LoopPeelTrans": "loops.peel",
    "LoopShiftTrans": "loops.shift",
    "LoopSwapTrans": "loops.swap",
    "LoopTiling2DTrans": "loops.tiling",
    "LoopTilingTrans": "loops.tiling",
    "LoopUnrollTrans": "loops.unroll",
    "MoveTrans": "loops.move",
    "ReplaceInductionVariablesTrans": "loops.induction",
    "ReplaceReferenceByLiteralTrans": "loops.literals",
    "ScalarisationTrans": "loops.scalarise",
}


@cache
def _modules() -> dict[str, str]:
    folder = Path(__file__).parent
    return {
        name.decode(): ".".join([__name__, *path.relative_to(folder).with_suffix("").parts])
        for path in sorted(folder.rglob("*.py"))
        for name in _SUBCLASS.findall(path.read_bytes())
    }


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if not name[0].isupper() or name not in _modules():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_modules()[name]), name)


def __dir__() -> list[str]:
    return ["OptionError", "Transformation", "TransformationError", *sorted(_modules())]
