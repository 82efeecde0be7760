import itertools
import random
from datetime import datetime, timedelta

import pytest

from tests.builders.kineto import training

LAYERS = {"embed": 500, "block_0": 1000, "block_1": 1000, "block_2": 1000}


@pytest.fixture
def add(load):
    """Store the next day's run. `pace` slows the whole machine, and `slow` changes single times."""
    days = itertools.count()

    def add(run, layers=LAYERS, pace=1.0, slow=lambda step, layer, op: 1, tags=None, **options):
        chance = random.Random(run)

        def time_of(step, layer, op, time):
            return time * pace * slow(step, layer, op) * chance.uniform(0.98, 1.02)

        date = datetime(2026, 1, 1) + timedelta(days=next(days))
        load(training(layers, time_of=time_of, **options), run=run, date=date, tags=tags, events=False)

    return add
