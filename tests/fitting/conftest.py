from itertools import count

import pytest

from tests.fitting.support import Run, toy


@pytest.fixture
def frame():
    return toy()


@pytest.fixture
def fit(tmp_path):
    """`fit(spec, frame)` runs cv and refit, each time in a new folder."""
    numbers = count()
    return lambda spec, frame, jobs=None: Run(tmp_path / str(next(numbers)), spec, frame, jobs)
