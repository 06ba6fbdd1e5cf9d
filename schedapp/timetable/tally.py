"""Adds up many masks, bit by bit."""

import struct

_DIGITS = {ord("0"): 0, ord("1"): 1}


class Tally:
    """Binary addition at every position at once: `planes[n]` holds bit `n` of each position's total."""

    def __init__(self) -> None:
        self._planes = [0] * 32

    def add(self, mask: int, times: int = 1) -> None:
        planes, lowest = self._planes, 0
        while times:
            carry, plane = mask if times & 1 else 0, lowest
            while carry:
                planes[plane], carry = planes[plane] ^ carry, planes[plane] & carry
                plane += 1
            times, lowest = times >> 1, lowest + 1

    def totals(self, size: int) -> list[int]:
        packed = 0
        for index, plane in enumerate(self._planes):
            if plane := plane & (1 << size) - 1:
                # Each bit is spread to 32, which leaves room for the other planes beside it.
                packed |= int.from_bytes(f"{plane:b}".translate(_DIGITS).encode("utf-32-be")) << index
        return list(struct.unpack(f"<{size}I", packed.to_bytes(size * 4, "little")))
