"""Fuzz one reader with atheris. `make fuzz` runs this for each.

FOLDER keeps the inputs from one run to the next, and in findings/ one input for each fault.
"""

import argparse
import gc
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from types import FunctionType

import atheris
from fuzz.mutations import mutated
from fuzz.targets import TARGETS

#: The processor time after which an input counts as a hang, in seconds.
PATIENCE = 8


class Hang(BaseException):
    """Not an Exception, so that no handler in a reader can swallow it."""


class Campaign:
    """Runs a target, and carries on after a fault, so that one run can find several."""

    def __init__(self, name, folder, seconds):
        self.name, self.target, self.findings = name, TARGETS[name], folder / "findings"
        self.deadline = time.monotonic() + seconds
        self.seeds, self.runs, self.faults = self.target.seeds(), 0, set()

    def mutate(self, content, limit, seed):
        rng = random.Random(seed)
        if rng.random() < 0.2:
            return atheris.Mutate(content, limit)
        return mutated(rng, content, self.seeds)[:limit]

    def run(self, content):
        self.runs += 1
        with tempfile.TemporaryDirectory() as scratch:
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
                self.target.check(content, Path(scratch))
            except (Exception, Hang) as error:
                self.keep(content, error)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if time.monotonic() > self.deadline:
            used = f"{self.runs} inputs in {time.process_time():.0f} s of processor time"
            print(f"{self.name}: {len(self.faults)} fault(s), from {used}", flush=True)
            os._exit(bool(self.faults))  # libFuzzer never returns.

    def keep(self, content, error):
        frames = traceback.extract_tb(error.__traceback__)
        frame = [frame for frame in frames if "psytrans/" in frame.filename or frame is frames[1]][
            -1
        ]
        fault = f"{self.name}-{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
        if fault not in self.faults:
            self.faults.add(fault)
            (self.findings / fault).write_bytes(content)
            print(f"{self.findings / fault}: {str(error)[:200]!a}", flush=True)


def hang(*_):
    raise Hang


def instrument(prefixes):
    """Trace only the modules that matter to a target, since tracing makes code slow."""
    for each in gc.get_objects():
        if isinstance(each, FunctionType) and str(each.__module__).startswith(prefixes):
            atheris.instrument_func(each)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    campaign = Campaign(options.target, options.folder, options.seconds)
    corpus = options.folder / options.target
    for folder in (corpus, campaign.findings):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(campaign.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    # Much of psytrans is imported on first use.
    campaign.run(campaign.seeds[0])
    instrument(campaign.target.guides)
    signal.signal(signal.SIGVTALRM, hang)
    flags = ["-max_len=12000", "-verbosity=0", f"-artifact_prefix={campaign.findings}/"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], campaign.run, custom_mutator=campaign.mutate)
    atheris.Fuzz()


main()
