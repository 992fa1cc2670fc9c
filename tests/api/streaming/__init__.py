"""Streams, through LangGraph's own client."""


def data_of(parts, event):
    return [part.data for part in parts if part.event == event]


def logs(parts):
    return [values["log"] for values in data_of(parts, "values")]


def read_until(stream, data):
    """The parts up to and including the first that holds `data`. The stream stays open."""
    parts = []
    for part in stream:
        parts.append(part)
        if part.data == data:
            return parts
    raise AssertionError(f"the stream ended without {data!r}: {parts}")
