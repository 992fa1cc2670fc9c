"""The limit on one checkpoint's state, which every adapter applies before it commits."""

from collections.abc import Mapping

from agentvisor import telemetry
from agentvisor.model.errors import TooLargeError
from agentvisor.model.metrics import NEAR_LIMIT_SHARE, Metric
from agentvisor.storage.delta import extents
from agentvisor.storage.format.records import Blob, Value


def size_of(value: Blob | Value) -> int:
    return len(value.data) if isinstance(value, Blob) else extents.size_of(value)


def check_state_size(values: Mapping[str, Blob | Value], limit: int) -> None:
    sizes = {channel: size_of(value) for channel, value in values.items()}
    if (size := sum(sizes.values())) > limit * NEAR_LIMIT_SHARE:
        telemetry.measure({Metric.STATES_NEAR_LIMIT: 1})
    if size > limit:
        largest = sorted(sizes, key=lambda channel: -sizes[channel])[:3]
        raise TooLargeError(
            f"the state is {size:,} bytes, past storage.max_state_bytes ({limit:,}). Its largest "
            f"channels: {', '.join(f'{channel} ({sizes[channel]:,})' for channel in largest)}"
        )
