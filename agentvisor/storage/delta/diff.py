"""Finding the stretches of a new value that earlier values already hold.

Short repeats are zstd's job. This looks only for long ones, so it can probe sparsely, and leave
all work on single bytes to `bytes.find` and `bytes.startswith`.
"""

from collections.abc import Sequence
from typing import NamedTuple

MIN_COPY = 160
_PROBE = 32
_NEAR_BEHIND = 4 * 1024
_NEAR_AHEAD = 24 * 1024
_FIRST_FAR = MIN_COPY - _PROBE
"""The gap at which whole sources are first searched. The shortest copy still spans its probe."""
_FAR_SCANS = 12
"""Searches of whole sources may read this many times the bytes involved, so time stays linear."""


class Source(NamedTuple):
    data: bytes
    floor: int = 0
    """Nothing before this offset may be copied."""
    fresh: int = 0
    """The offset at which the source last grew. Its newest part is the likeliest to be repeated."""


class Copy(NamedTuple):
    start: int
    """The copy's offset in the target."""
    source: int
    offset: int
    length: int


def find_copies(target: bytes, sources: Sequence[Source]) -> list[Copy]:
    """Copies that do not overlap, in the target's order. What lies between them is new."""
    return _Matcher(target, sources).run() if sources else []


class _Matcher:
    def __init__(self, target: bytes, sources: Sequence[Source]) -> None:
        self._target = target
        self._sources = sources
        self._ahead, self._behind = (min(n, len(target)) for n in (_NEAR_AHEAD, _NEAR_BEHIND))
        self._near = list(map(self._windows, sources))
        self._ranking = list(range(len(sources)))
        self._far_budget = _FAR_SCANS * (len(target) + sum(len(s.data) for s in sources))

    def run(self) -> list[Copy]:
        copies: list[Copy] = []
        covered = position = 0
        next_far = _FIRST_FAR
        while position + _PROBE <= len(self._target):
            gap = position - covered
            copy = self._search(position, covered, far=False)
            if copy is None and gap >= next_far and self._far_budget > 0:
                copy = self._search(position, covered, far=True)
                next_far = gap * 4
            if copy is None:
                # The stride grows with the unmatched gap. Overshooting loses nothing, since a match
                # is then extended backwards.
                position += max(_PROBE, gap // 4)
                continue
            copies.append(copy)
            source = self._sources[copy.source]
            self._near[copy.source] = self._windows(source, copy.offset + copy.length)
            self._ranking.remove(copy.source)
            self._ranking.insert(0, copy.source)
            covered = position = copy.start + copy.length
            next_far = _FIRST_FAR
        return copies

    def _windows(self, source: Source, cursor: int = 0) -> list[tuple[int, int]]:
        """Where to look first, if the last copy from `source` ended at `cursor`."""
        _, floor, fresh = source
        newest = max(fresh, floor), fresh + _NEAR_AHEAD
        if not cursor:
            return [(floor, self._ahead), newest] if fresh else [newest]
        behind = max(cursor - self._behind, floor), cursor + _PROBE
        return [(cursor, cursor + self._ahead), behind, newest]

    def _search(self, position: int, covered: int, *, far: bool) -> Copy | None:
        probe = self._target[position : position + _PROBE]
        for index in self._ranking:
            source, windows = self._sources[index], self._near[index]
            if far:
                windows = [(source.floor, len(source.data))]
                self._far_budget -= len(source.data)
            for low, high in windows:
                found = source.data.find(probe, low, high)
                if found >= 0 and (copy := self._extend(index, found, position, covered)):
                    return copy
        return None

    def _extend(self, index: int, found: int, position: int, covered: int) -> Copy | None:
        source = self._sources[index]
        reach = min(position - covered, found - source.floor)
        behind = _shared_length(self._target, position, source.data, found, reach, backwards=True)
        reach = min(len(self._target) - position, len(source.data) - found)
        ahead = _shared_length(self._target, position, source.data, found, reach, backwards=False)
        if behind + ahead < MIN_COPY:
            return None
        return Copy(position - behind, index, found - behind, behind + ahead)


def _shared_length(a: bytes, i: int, b: bytes, j: int, limit: int, *, backwards: bool) -> int:
    """How far `a` from `i` agrees with `b` from `j`: gallop until they differ, then bisect."""
    view = memoryview(b)
    shared, stride, galloping = 0, 2 * _PROBE, True
    while stride := min(stride, limit - shared):
        at = -shared - stride if backwards else shared
        if a.startswith(view[j + at : j + at + stride], i + at):
            shared += stride
            stride = stride * 4 if galloping else stride
        else:
            galloping = False
            limit = shared + stride - 1
            stride //= 2
    return shared
