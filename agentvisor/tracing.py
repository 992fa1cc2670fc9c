"""OpenTelemetry traces, once its usual variables name an endpoint. Until then nothing is imported.

A span holds names and ids, and of an error only its type.
"""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from agentvisor.model.errors import ConfigError, needs_extra

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Span

Carrier = Mapping[str, str]
"""W3C's `traceparent` and `tracestate`, which name a span to another process."""

_EXPORT_SECONDS = 2.0
"""Unless the variables say otherwise. A collector that is down delays each flush by this much."""

logger = logging.getLogger(__name__)


def is_on() -> bool:
    return _provider() is not None


def start(
    name: str,
    attributes: Mapping[str, Any] | None = None,
    *,
    parent: Carrier | None = None,
    follows: Carrier | None = None,
    is_request: bool = False,
) -> "Span | None":
    """Under the current span, unless `parent` names one. It links to the span that it `follows`."""
    if (provider := _provider()) is None:
        return None
    from opentelemetry import trace

    earlier = [trace.get_current_span(_context_of(follows))] if follows else []
    return provider.get_tracer("agentvisor").start_span(
        name,
        _context_of(parent) if parent is not None else None,
        trace.SpanKind.SERVER if is_request else trace.SpanKind.INTERNAL,
        attributes,
        [trace.Link(each.get_span_context()) for each in earlier],
    )


def end(span: "Span", error: BaseException | None = None) -> None:
    """A pause or a hand-off is not an `Exception`, and is no error."""
    if isinstance(error, Exception):
        fail(span, type(error).__name__)
    span.end()


def fail(span: "Span", error_type: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", error_type)
    span.set_status(StatusCode.ERROR)


def current() -> "Span":
    from opentelemetry import trace

    return trace.get_current_span()


def enter(span: "Span") -> None:
    """Make it the current span, for what remains of this context."""
    from opentelemetry import context, trace

    context.attach(trace.set_span_in_context(span))


@contextmanager
def span(
    name: str, attributes: Mapping[str, Any] | None = None, **relations: Any
) -> Iterator["Span | None"]:
    if (started := start(name, attributes, **relations)) is None:
        yield None
        return
    from opentelemetry import trace

    try:
        with trace.use_span(started, record_exception=False, set_status_on_exception=False):
            yield started
    except BaseException as error:
        end(started, error)
        raise
    end(started)


def step(name: str) -> AbstractContextManager[object]:
    """The span's name leaves out the step's call id and its count, which have no bound."""
    kind = name.rpartition("/")[2].partition("@")[0].partition("#")[0]
    return span(f"step {kind}", {"agentvisor.step": name})


def carrier(span: "Span | None") -> dict[str, str]:
    found: dict[str, str] = {}
    if span is not None:
        from opentelemetry import trace

        _propagator().inject(found, trace.set_span_in_context(span))
    return found


def adopt(parent: Carrier) -> None:
    """For an agent process: from here on its spans, and the agent's own, go under `parent`."""
    if (provider := _provider()) is None:
        return
    from opentelemetry import context, trace

    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(provider)
    context.attach(_context_of(parent))


def flush() -> None:
    """Before a process is frozen or ends, and the agent's own provider too."""
    if (provider := _provider()) is None:
        return
    from opentelemetry import trace

    for each in {provider, trace.get_tracer_provider()}:
        getattr(each, "force_flush", lambda: None)()


def _context_of(carrier: Carrier) -> Any:
    return _propagator().extract(carrier)


def _propagator() -> Any:
    """Not the global one, whose baggage could hold anything."""
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def _variable(name: str) -> str:
    variables = (f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}")
    return next(filter(None, map(os.environ.get, variables)), "")


@cache
def _provider() -> "TracerProvider | None":
    is_disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    is_wanted = "otlp" in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(",")
    if is_disabled or not (is_wanted and _variable("ENDPOINT")):
        return None
    try:
        if _variable("PROTOCOL") not in ("", "http/protobuf"):
            raise ConfigError("they are sent only by the protocol http/protobuf")
        with needs_extra("otel", "tracing"):
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import OTELResourceDetector, Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ConfigError as error:  # the variables may be meant for the agent's own exporter
        logger.warning("AgentVisor makes no traces: %s", error)
        return None
    named = Resource.create({"service.name": "agentvisor"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=named)
    exporter = OTLPSpanExporter(timeout=None if _variable("TIMEOUT") else _EXPORT_SECONDS)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider
