"""Automatic recipes. They are made only of public transformations, so their logs can be read."""

from psytrans.scheduling.device import schedule_for_device
