import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["demo.py", "50"], "The answer is right"),
        (["api.py"], "kappa = mixing_inlined_("),
        (["match_schedule/by_hand.py"], "The logs match.\nSo does the Fortran"),
        (["-m", "pytest", "-p", "no:cacheprovider", "opencl"], "4 passed"),
    ],
)
def test_an_example_runs(arguments, expected):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=EXAMPLES, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert expected in done.stdout
