"""What a program does. Transformations, directives and transfers all ask these same questions."""

from psytrans.analysis.arithmetic import Numeric
from psytrans.analysis.calls import bind_arguments, callees_of, resolve_call
from psytrans.analysis.datatypes import datatype_of, integer_value, numeric_of, value_of
from psytrans.analysis.obstacles import Obstacle, ObstacleError, RefusalError
