"""`make chaos` runs this first: a clean result means little unless the checker can fail."""

import pytest

from tests.chaos.checker import check
from tests.chaos.test_chaos import chaos

# Which of them a thawed guest breaks depends on where it was frozen, and on compaction.
AT_STAKE = {"one writer", "no acknowledged step is lost", "storage is whole"}


@pytest.mark.timeout(900)
def test_the_checker_catches_a_build_with_fencing_off(tmp_path):
    freezes = ["--only=freeze guest", "--faults=6", "--threads=3", "--heartbeat-timeout=5"]
    status, evidence = chaos(tmp_path, "--agent=unfenced", *freezes)

    # An agent that could not run at all would break promises too, with no freeze to blame.
    assert evidence["faults"]
    assert status == 1
    assert AT_STAKE & {violation.promise for violation in check(evidence)}
