from dataclasses import dataclass


@dataclass
class InSchema:
    number: int


@dataclass
class Listed:
    number: int


@dataclass
class Unlisted:
    number: int
