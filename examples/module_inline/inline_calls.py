"""Copy every called routine into the caller's module. The imports are PSyclone's.

psytrans -s inline_calls.py -I . heat.f90
"""

import sys

from psyclone.domain.common.transformations import KernelModuleInlineTrans
from psyclone.psyir.nodes import Call, IntrinsicCall
from psyclone.psyir.transformations import TransformationError


def trans(psyir):
    module = psyir.children[0]
    for call in module.walk(Call):
        if isinstance(call, IntrinsicCall):
            continue
        try:
            KernelModuleInlineTrans().apply(call)
        except TransformationError as refusal:
            print(refusal.value, file=sys.stderr)
