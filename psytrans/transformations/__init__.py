"""Changes to a tree that keep the program's meaning, or refuse."""

from psytrans.transformations.base import OptionError, Transformation, TransformationError
from psytrans.transformations.calls.kernel_module_inline import KernelModuleInlineTrans
from psytrans.transformations.loops.base import LoopTrans
