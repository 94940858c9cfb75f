"""The kinds of number that describe a shape. The kind says how a change of frame acts."""

from enum import IntEnum


class Kind(IntEnum):
    """What a field measures."""

    POSITION = 0
    DIRECTION = 1
    LENGTH = 2
    ANGLE = 3
    TIME = 4
    VELOCITY = 5
    NUMBERS = 6
    AXES = 7
