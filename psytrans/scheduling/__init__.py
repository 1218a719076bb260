"""Automatic recipes. They are made only of public transformations, so their logs can be read."""

from psytrans.scheduling.choices import Choices
from psytrans.scheduling.device import schedule_for_device
from psytrans.scheduling.host import schedule_fused, schedule_openmp
from psytrans.scheduling.steps import with_callees
