"""PSyIR to kernels and a host plan. Nothing here changes the tree."""

from psytrans.lowering.algebra import evaluate
from psytrans.lowering.functions import DeviceCode
from psytrans.lowering.plan import Offload, RoutinePlan, Target
from psytrans.lowering.planner import Planner
