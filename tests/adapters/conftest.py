import pytest

from tests.adapters.agent_driver import stack_for


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with stack_for(tmp_path_factory.mktemp("kinds")) as stack:
        yield stack
