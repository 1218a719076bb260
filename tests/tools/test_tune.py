"""The search, on made-up timings; then the whole of `tune`, whose times no test looks at."""

import math
import time
from pathlib import Path

import numpy as np
import pytest

import psytrans
from psytrans.cli import main
from psytrans.emit.offload_survey import is_offloaded
from psytrans.psyir import Literal, integer
from psytrans.scheduling.choices import Choices
from psytrans.tools.tune.search import Search, Timing
from psytrans.transformations import LoopFuseTrans

SMOOTH = Path(__file__).parents[2] / "examples/match_schedule/smooth.f90"


class Timer:
    """Only `columns` and `tile_rows` bear on the program. Larger is quicker."""

    def __init__(self):
        self.timed = []

    def code(self, choices):
        return f"{choices.columns} {choices.tile_rows}"

    def time(self, choices, limit):
        self.timed.append(self.code(choices))
        return Timing(1 / choices.columns + 1 / choices.tile_rows)

    def vouch(self, choices):
        return Timing(1.0)


def searched(timer, deadline=math.inf):
    search = Search(timer, Choices(), "cpu", deadline)
    return search, list(search.candidates())


def test_the_search_climbs_in_every_field():
    search, candidates = searched(Timer())
    assert search.changes == ["columns=256", "tile_rows=512"]
    assert search.speed_up == pytest.approx((2 / 64) / (1 / 256 + 1 / 512))
    assert search.is_complete
    assert {candidate.change.partition("=")[0] for candidate in candidates[1:]} == {
        "columns",
        "tile_rows",
    }


@pytest.mark.parametrize("method", ["time", "vouch"])
def test_a_quick_candidate_with_wrong_results_never_wins(method):
    timer = Timer()
    honest, wrong = getattr(timer, method), Timing(problem="differs", is_wrong=True)
    setattr(timer, method, lambda c, *limit: wrong if c.columns > 128 else honest(c, *limit))
    search, candidates = searched(timer)
    assert search.best.columns == 128
    assert "WRONG: differs" in "".join(map(str, candidates))


def test_one_lucky_timing_does_not_win():
    class Lucky(Timer):
        def time(self, choices, limit):
            is_first = self.code(choices) not in self.timed
            super().time(choices, limit)
            return Timing(0.5 if is_first and choices != Choices() else 1.0)

    assert searched(Lucky())[0].changes == []


def test_the_search_ends_with_its_budget():
    search, candidates = searched(Timer(), deadline=time.monotonic())
    assert (len(candidates), search.best, search.is_complete) == (1, Choices(), False)


def test_the_command_saves_a_log_that_replays_and_verifies(tmp_path, capsys):
    log = tmp_path / "tuned.json"
    assert main(["tune", str(SMOOTH), "--openmp", "--budget", "600", "-o", str(log)]) == 0
    progress = capsys.readouterr().err
    assert "automatic" in progress
    assert "fuse=False" in progress
    assert psytrans.verify(SMOOTH, replay=log).agrees


def test_a_tuned_schedule_runs_from_python():
    tuned = psytrans.tune(SMOOTH, host="python", budget=0)
    tree = psytrans.read(SMOOTH)
    psytrans.replay(tree, tuned.log)
    assert is_offloaded(tree.find("smooth"))  # Or loading would schedule it once more.
    u, v = np.asfortranarray(np.arange(12.0).reshape(4, 3) ** 2), np.zeros((4, 3), order="F")
    psytrans.load(tree).smooth(4, 3, u, v)
    np.testing.assert_allclose(v[1:-1], u[1:-1] + 0.25 * np.diff(u, 2, axis=0))


def test_a_wrong_start_is_an_error(tmp_path):
    path = tmp_path / "ahead.f90"
    path.write_text(SMOOTH.read_text().replace("flux(i - 1, j)", "flux(i - 1, min(j + 1, ny))"))

    def force(tree):
        LoopFuseTrans().apply(tree.find("smooth.loop1"), tree.find("smooth.loop3"), force=True)

    with pytest.raises(psytrans.PsytransError, match=r"differs from the original at v\("):
        psytrans.tune(path, schedule="fuse", script=force)


def test_a_script_that_cannot_be_replayed_is_refused_at_once():
    def edit(tree):
        tree.walk(Literal)[0].replace_with(integer(1))

    with pytest.raises(psytrans.PsytransError, match="could not be replayed: step 1"):
        psytrans.tune(SMOOTH, script=edit)
