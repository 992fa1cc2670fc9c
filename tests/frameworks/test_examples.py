import pytest

from tests.frameworks import kept_in
from tests.kinds.examples import check_example


@pytest.mark.parametrize("name", ["strands", "adk", "crewai"])
def test_the_example(name, tmp_path):
    check_example(name, tmp_path / "data", kept_in(tmp_path))
