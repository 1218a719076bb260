"""The fuzz targets, without the fuzzer: on their seeds, and on a few changes to them."""

import random

import pytest
from fuzz.mutations import mutated
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds_for_its_seeds_and_their_neighbours(tmp_path, name):
    target, rng = TARGETS[name], random.Random(1)
    seeds = target.seeds()
    assert seeds
    for content in [*seeds, *(mutated(rng, rng.choice(seeds), seeds) for _ in range(60))]:
        target.check(content, tmp_path)
