from pathlib import Path

import pytest

from tests.adapters.agent_driver import stack_for


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    project = Path(__file__).with_name("project")
    with stack_for(tmp_path_factory.mktemp("replayed"), project) as stack:
        yield stack
