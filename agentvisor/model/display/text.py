"""Users' text, made safe to show."""

import json


def printable(text: str) -> str:
    """One line, with each control or invisible character written as JSON would escape it."""
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
