"""Copy each routine that a loop calls into the caller's module."""

from psytrans.psyir import Call, IntrinsicCall, Loop
from psytrans.transformations import KernelModuleInlineTrans


def trans(psyir):
    for call in psyir.walk(Call):
        if call.ancestor(Loop) and not isinstance(call, IntrinsicCall):
            KernelModuleInlineTrans().apply(call)
