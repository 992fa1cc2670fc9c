"""A stack with two sandboxes, of which background runs may have one."""

import pytest

from tests.guest.rig import Rig


@pytest.fixture(scope="package")
def rig(temporal_address, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AGENTVISOR_BACKGROUND_MAX_RUNS", "1")
        with Rig(temporal_address, tmp_path_factory.mktemp("rig"), max_events=2) as rig:
            yield rig
