import os
from pathlib import Path

import pytest

from tests.adapters.agent_driver import stack_for
from tests.adapters.frameworks import QUIET, kept_in

os.environ.update(QUIET)


@pytest.fixture(scope="module")
def stack(request, tmp_path_factory):
    """One for each framework, since a stack imports all of its agents as it starts."""
    framework = request.path.stem.removeprefix("test_")
    folder = tmp_path_factory.mktemp(framework)
    stack = stack_for(folder, Path(__file__).with_name("projects") / framework)
    stack.extra_env |= kept_in(folder)
    with stack:
        yield stack
