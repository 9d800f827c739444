import pytest

from support.histories import History


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "store")
