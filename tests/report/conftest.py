import pytest

from tests.report.support import make_run


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """The small portfolio after all three stages."""
    return make_run(tmp_path_factory.mktemp("awkward"))
