import pytest

from tests.guest.rig import Rig


@pytest.fixture(scope="module")
def function():
    """What a module wants of the guest function."""
    return {}


@pytest.fixture(scope="module")
def rig(temporal_address, tmp_path_factory, function):
    with Rig(temporal_address, tmp_path_factory.mktemp("rig"), **function) as rig:
        yield rig


@pytest.fixture
def thread(rig):
    return rig.thread()
