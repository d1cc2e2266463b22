import pytest
from agents.sandbox import Sandbox, loopback_only


@pytest.fixture
def sandbox(user_home, tmp_path):
    """A place to run real agents. Until the test ends, all that it starts can reach only loopback."""
    with loopback_only():
        yield Sandbox(user_home, tmp_path / "shop")
