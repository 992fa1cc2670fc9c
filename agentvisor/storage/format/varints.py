"""Signed integers of any size, in a byte for each seven bits."""

from collections.abc import Iterable, Iterator

_MAX_BITS = 70


def pack(numbers: Iterable[int]) -> bytes:
    packed = bytearray()
    for number in numbers:
        rest = 2 * number if number >= 0 else -2 * number - 1
        while rest > 0x7F:
            packed.append(0x80 | rest & 0x7F)
            rest >>= 7
        packed.append(rest)
    return bytes(packed)


def take(data: Iterator[int]) -> int:
    """The next number. `data` is left at the byte after it."""
    rest = 0
    for shift, byte in zip(range(0, _MAX_BITS, 7), data, strict=False):
        rest |= (byte & 0x7F) << shift
        if byte <= 0x7F:
            return ~(rest >> 1) if rest & 1 else rest >> 1
    raise ValueError("a number has no end")
