import pytest

from enetcli.errors import InputError
from enetcli.spec import load_spec


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load text or bytes as motor.yaml in the working directory."""
    monkeypatch.chdir(tmp_path)

    def load(text):
        (tmp_path / "motor.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_spec("motor.yaml")

    return load


@pytest.fixture
def refusal(load):
    def refusal(text):
        with pytest.raises(InputError) as caught:
            load(text)
        return str(caught.value)

    return refusal
