"""What a program does. Transformations, directives and transfers all ask these same questions."""

from psytrans.analysis.accesses import Access, Effects, Mode
from psytrans.analysis.aliases import Overlap, Variable, may_overlap, overlap
from psytrans.analysis.arithmetic import Numeric
from psytrans.analysis.calls import (
    bind_arguments,
    callees_of,
    resolve_call,
    statement_functions,
    user_calls,
)
from psytrans.analysis.control import early_exits, jump_obstacles
from psytrans.analysis.datatypes import (
    constant_bounds,
    constant_size,
    datatype_of,
    integer_value,
    numeric_of,
    plain_type_of,
    value_of,
)
from psytrans.analysis.dependences import Dependence, carried_dependences, dependences
from psytrans.analysis.effects import (
    effects_of,
    effects_on,
    iteration_effects,
    may_reallocate,
    summary_of,
)
from psytrans.analysis.linear import difference, linear, simplified
from psytrans.analysis.liveness import is_live_after, is_live_before
from psytrans.analysis.obstacles import Obstacle, ObstacleError, RefusalError, refuse, refuse_any
from psytrans.analysis.parallelism import Parallelism, invariance_obstacles, parallelism_of
from psytrans.analysis.reductions import Reduction, reduction_of
from psytrans.analysis.symbolic import keeps_its_value
from psytrans.analysis.uncovered_reads import uncovered_read
from psytrans.analysis.user_directives import directive_obstacles, user_parallel_region
from psytrans.analysis.variable_accesses import AccessType, accesses_by_variable
