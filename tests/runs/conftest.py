import shutil

import pytest

from tests.runs.support import make_run


@pytest.fixture(scope="package")
def finished(tmp_path_factory):
    """A small run with all three stages. Tests that change it take `run` instead."""
    return make_run(tmp_path_factory.mktemp("finished"))


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")
