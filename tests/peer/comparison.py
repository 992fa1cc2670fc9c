"""Where two replies differ, but for their ids and clocks."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import zip_longest
from typing import Any, NamedTuple

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+\+00:00")
_ABSENT = object()


class Difference(NamedTuple):
    place: str
    """`+` only here, `-` only on the peer or `~` unequal, then scenario/method/key/key..."""
    peer: Any
    ours: Any

    def __str__(self) -> str:
        shown = ["absent" if each is _ABSENT else repr(each) for each in (self.peer, self.ours)]
        return f"{self.place}: {shown[0]:.200} on the peer, {shown[1]:.200} here"


class Comparison:
    """Ids match if they pair off: one of the peer's must stand for the same of ours throughout."""

    def __init__(self) -> None:
        self._our_ids: dict[str, str] = {}

    def differences(self, path: str, peer: Any, ours: Any) -> Iterator[Difference]:
        if peer is _ABSENT or ours is _ABSENT:
            yield Difference(f"{'+' if peer is _ABSENT else '-'} {path}", peer, ours)
        elif isinstance(peer, dict) and isinstance(ours, dict):
            peer, ours = _by_shape(peer), _by_shape(ours)
            for key in peer | ours:
                pair = peer.get(key, _ABSENT), ours.get(key, _ABSENT)
                yield from self.differences(f"{path}/{key[0]}", *pair)
        elif isinstance(peer, list) and isinstance(ours, list):
            for pair in zip_longest(peer, ours, fillvalue=_ABSENT):
                if any(isinstance(each, dict) and len(each) == 1 for each in pair):
                    # An event that one side lacks is reported under its name.
                    pair = tuple({} if each is _ABSENT else each for each in pair)
                yield from self.differences(path, *pair)
        elif not self._match(peer, ours):
            yield Difference(f"~ {path}", peer, ours)

    def _match(self, peer: Any, ours: Any) -> bool:
        if isinstance(peer, float) and isinstance(ours, float):
            return abs(peer - ours) < 1e-3  # scores, whose precision is not promised
        if not (isinstance(peer, str) and isinstance(ours, str)):
            return peer == ours and isinstance(peer, bool) == isinstance(ours, bool)
        if _is_recent(peer) and _is_recent(ours):
            return True
        pairs = zip(_ID.findall(peer), _ID.findall(ours), strict=True)
        return _ID.sub("ID", peer) == _ID.sub("ID", ours) and all(
            self._our_ids.setdefault(theirs, mine) == mine for theirs, mine in pairs
        )


def _by_shape(mapping: dict[str, Any]) -> dict[tuple[str, int], Any]:
    """Keys that differ only in their ids are told apart by their order."""
    shaped: dict[tuple[str, int], Any] = {}
    for key, value in mapping.items():
        shape = _ID.sub("ID", key)
        shaped[shape, sum(earlier == shape for earlier, _ in shaped)] = value
    return shaped


def _is_recent(text: str) -> bool:
    if not _TIME.fullmatch(text):
        return False
    return abs(datetime.fromisoformat(text) - datetime.now(UTC)) < timedelta(hours=2)
