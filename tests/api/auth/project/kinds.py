from dataclasses import dataclass


@dataclass
class InSchema:
    number: int


@dataclass
class Own:
    number: int
