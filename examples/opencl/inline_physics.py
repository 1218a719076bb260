"""Bring the physics into the ocean module: psytrans -s inline_physics.py -I . ocean.f90"""

from psytrans.psyir import Call, IntrinsicCall
from psytrans.transformations import KernelModuleInlineTrans


def trans(psyir):
    for call in psyir.walk(Call):
        if not isinstance(call, IntrinsicCall):
            KernelModuleInlineTrans().apply(call)
