"""Run with `pytest`, in this folder."""

from agentvisor.testing import CrashTest, Skip, Vote

YES = {"approved": True}


def test_two_officers_close_an_account_across_a_crash(crash_test: CrashTest) -> None:
    votes = [Vote(YES, by="bo", groups=["risk"]), Vote(YES, by="cy", groups=["risk"])]
    recovery = crash_test("night_desk", {"accounts": ["a-1"]}, kill_at="review", answers=votes)
    assert recovery.values["closed"] == ["a-1"]


def test_one_vote_is_not_enough_by_the_deadline(crash_test: CrashTest) -> None:
    moves = [Skip("9h"), Vote(YES, by="mo", groups=["managers"]), Skip("3h")]
    recovery = crash_test("night_desk", {"accounts": ["a-1"]}, kill_at=None, answers=moves)
    assert recovery.values["kept"] == ["a-1"]
