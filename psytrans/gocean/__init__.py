"""The GOcean API: invokes and kernel metadata become ordinary PSyIR."""

from importlib import import_module
from typing import Any

#: The module of each public class. It is imported on first use, so that start-up stays quick.
_MODULES = {
    "AlgorithmInvokeCall": "nodes",
    "GOKern": "nodes",
    "GOLoop": "nodes",
    "HaloExchange": "nodes",
    "InvokeSchedule": "nodes",
    "PSyLayer": "nodes",
    "GOConstLoopBoundsTrans": "bounds",
    "GOMoveIterationBoundariesInsideKernelTrans": "bounds",
    "GOceanLoopFuseTrans": "fuse",
    "GOceanOMPLoopTrans": "renamed",
    "GOceanOMPParallelLoopTrans": "renamed",
    "KernelInlineTrans": "renamed",
    "GOArraysFromOneTrans": "device_schedule",
    "GOOpenCLTrans": "opencl",
    "GOSetOpenCLOptionsTrans": "opencl",
}
#: Other names that PSyclone's scripts know them by.
_ALIASES = {
    "CodedKern": "GOKern",
    "GOHaloExchange": "HaloExchange",
    "GOInvokeSchedule": "InvokeSchedule",
    "GOceanAlgorithmInvokeCall": "AlgorithmInvokeCall",
    "Kern": "GOKern",
    "PSyLoop": "GOLoop",
}

__all__ = [*_MODULES, *_ALIASES]


def __getattr__(name: str) -> Any:
    own = _ALIASES.get(name, name)
    if own not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[own]}"), own)


def __dir__() -> list[str]:
    return __all__
