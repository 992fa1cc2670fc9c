"""Sifting UUIDs, times and counters out of any bytes, and putting them back.

zstd spends 22 bytes or more on a UUID's 16, and each one cuts short a match of the text around it.
What is left without them repeats from one checkpoint or run to the next, and so takes almost
nothing. Every rule here is part of format version 2.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from agentvisor.storage.format import varints

_HOLE = b"\xc1"
"""Neither UTF-8 nor a MessagePack header has this byte."""
_SIFTED = re.compile(
    rb"(?P<id>[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})"
    rb"|(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6})"
    rb'|(?:(?<=step":)|(?<=number":))(?P<count>-?[1-9]\d{0,8}|0)'
    rb"|\xc1"
)
_ITSELF, _TIME, _COUNT, _RANDOM_ID, _CLOCK_ID, _KNOWN_ID = range(6)
_RECENT_IDS = 1024
_GREGORIAN, _MICROSECOND = datetime(1582, 10, 15), timedelta(microseconds=1)
_KEY_BYTES = 8


class Sifted(NamedTuple):
    text: bytes
    """With a hole in the place of each thing that was taken out."""
    steps: bytes
    """How each hole is filled. They repeat as the text does."""
    noise: bytes
    """What they take that cannot be compressed."""


class Sieve:
    """It remembers what has passed, so `restore` needs one that has sifted the same before."""

    def __init__(self) -> None:
        self._ids: list[bytes] = []  # the last to be seen comes first
        self._ticks = 0  # in a version 6 UUID's tenths of a microsecond
        self._sequence = 0
        self._counts: dict[bytes, int] = {}

    def sift(self, data: bytes) -> Sifted:
        pieces, steps, noise, start = [], list[int](), bytearray(), 0
        for found in _SIFTED.finditer(data):
            piece = data[start : found.start()]
            if found["id"]:
                steps += self._sift_id(found[0], noise)
            elif found["count"]:
                key, count = piece[-_KEY_BYTES:], int(found[0])
                steps += _COUNT, count - self._counts.get(key, 0)
                self._counts[key] = count
            elif not found["time"]:
                steps.append(_ITSELF)
            elif (micros := _micros(found[0])) is not None:
                steps.append(_TIME)
                noise += varints.pack([micros - self._ticks // 10])
                self._ticks = micros * 10
            else:
                continue
            pieces.append(piece)
            start = found.end()
        return Sifted(_HOLE.join([*pieces, data[start:]]), varints.pack(steps), bytes(noise))

    def restore(self, sifted: Sifted) -> bytes:
        steps, noise = iter(sifted.steps), iter(sifted.noise)
        *pieces, last = sifted.text.split(_HOLE)
        return b"".join([*(piece + self._fill(piece, steps, noise) for piece in pieces), last])

    def _sift_id(self, text: bytes, noise: bytearray) -> list[int]:
        if text in self._ids:
            rank = self._ids.index(text)
            self._note(self._ids.pop(rank))
            return [_KNOWN_ID + rank]
        digits = self._note(text).replace(b"-", b"").decode()
        if digits[12] != "6":
            noise += bytes.fromhex(digits)
            return [_RANDOM_ID]
        ticks, sequence = int(digits[:12] + digits[13:16], 16), int(digits[16:20], 16)
        noise += varints.pack([ticks - self._ticks]) + bytes.fromhex(digits[20:])
        steps = [_CLOCK_ID, sequence - self._sequence]
        self._ticks, self._sequence = ticks, sequence
        return steps

    def _fill(self, after: bytes, steps: Iterator[int], noise: Iterator[int]) -> bytes:
        step = varints.take(steps)
        if step >= _KNOWN_ID:
            return self._note(self._ids.pop(step - _KNOWN_ID))
        if step == _RANDOM_ID:
            return self._note(_dashed(bytes(islice(noise, 16)).hex()))
        if step == _CLOCK_ID:
            self._ticks += varints.take(noise)
            self._sequence += varints.take(steps)
            time, node = f"{self._ticks:015x}", bytes(islice(noise, 6)).hex()
            return self._note(_dashed(f"{time[:12]}6{time[12:]}{self._sequence:04x}{node}"))
        if step == _TIME:
            micros = self._ticks // 10 + varints.take(noise)
            self._ticks = micros * 10
            return _written(micros)
        if step == _COUNT:
            key = after[-_KEY_BYTES:]
            self._counts[key] = self._counts.get(key, 0) + varints.take(steps)
            return b"%d" % self._counts[key]
        return _HOLE

    def _note(self, text: bytes) -> bytes:
        self._ids.insert(0, text)
        del self._ids[_RECENT_IDS:]
        return text


def _dashed(digits: str) -> bytes:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}".encode()


def _written(micros: int) -> bytes:
    return (_GREGORIAN + micros * _MICROSECOND).isoformat(timespec="microseconds").encode()


def _micros(text: bytes) -> int | None:
    """None unless it is a time, and is written as `_written` would."""
    try:
        micros = (datetime.fromisoformat(text.decode()) - _GREGORIAN) // _MICROSECOND
    except ValueError:
        return None
    return micros if _written(micros) == text else None
