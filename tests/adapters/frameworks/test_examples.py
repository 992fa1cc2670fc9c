import pytest

from tests.adapters.examples import check_example
from tests.adapters.frameworks import kept_in


@pytest.mark.parametrize("name", ["strands", "adk", "crewai"])
def test_the_example(name, tmp_path):
    check_example(name, tmp_path / "data", kept_in(tmp_path))
