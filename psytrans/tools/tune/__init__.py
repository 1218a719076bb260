"""`psytrans tune`: search the scheduler's choices on the user's device and inputs."""

from psytrans.tools.tune.tuner import DEFAULT_BUDGET, Tuned, search, tune
