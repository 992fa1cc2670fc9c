import inspect
import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.peer.comparison import Comparison
from tests.peer.listed import LISTED
from tests.peer.recorder import RESOURCES
from tests.peer.scenarios import BY_PROJECT

ROOT = Path(__file__).parents[2]
SCENARIOS = [name for scenarios in BY_PROJECT.values() for name in scenarios]
PATTERNS = [pattern for patterns in LISTED.values() for pattern in patterns]


def differences(notes, scenario):
    peer, ours = (future.result() for future in notes[scenario])
    assert peer, "the scenario noted nothing"
    comparison = Comparison()
    return [
        difference
        for (label, theirs), (_, mine) in zip(peer, ours, strict=True)
        for difference in comparison.differences(f"{scenario}/{label}", theirs, mine)
    ]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_difference_is_listed(notes, scenario):
    unlisted = [
        str(difference)
        for difference in differences(notes, scenario)
        if not any(fnmatchcase(difference.place, pattern) for pattern in PATTERNS)
    ]

    assert not unlisted, "\n".join(unlisted)


def test_all_that_is_listed_still_differs(notes):
    places = {each.place for scenario in SCENARIOS for each in differences(notes, scenario)}

    assert [p for p in PATTERNS if not any(fnmatchcase(place, p) for place in places)] == []


def test_the_manual_has_a_row_for_each_and_no_other():
    page = (ROOT / "docs/reference/differences.md").read_text()

    assert re.findall(r"^\| \*\*(.+?)\*\*", page, re.MULTILINE) == list(LISTED)
    assert all(LISTED.values())


def test_every_method_of_the_sdk_is_compared(notes):
    with get_sync_client(url="http://127.0.0.1") as client:
        methods = {
            f"{resource}.{name}"
            for resource in RESOURCES
            for name, _ in inspect.getmembers(getattr(client, resource), inspect.ismethod)
            if not name.startswith("_")
        }
    compared = {label for peer, _ in notes.values() for label, _ in peer.result()}

    assert methods - compared == set()


def test_both_sides_have_the_same_libraries():
    """Or a difference might be theirs, and not the servers'."""
    peer, ours = (
        re.findall(r"^(?:langgraph|langgraph-sdk|langchain(?:-core)?)==\S+", lock.read_text(), re.M)
        for lock in (ROOT / "tests/peer/requirements.txt", ROOT / "requirements.txt")
    )

    assert len(ours) == 4
    assert peer == ours
