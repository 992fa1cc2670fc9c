"""The routes that stay with a run until it ends: stream, wait and join. One stays with a thread."""

from agentvisor.api.errors import UnsupportedError, refuse_unsupported
from agentvisor.api.request import Request
from agentvisor.api.routes.launching import launch
from agentvisor.api.routing import Response, Routes
from agentvisor.api.schemas.runs import JoinOptions, RejoinOptions, RunCreate
from agentvisor.api.schemas.threads import ThreadStreamOptions
from agentvisor.api.streaming.delivery import Delivery, sees_disconnects
from agentvisor.api.streaming.run_stream import RunStream
from agentvisor.api.streaming.sse import UNFINISHED
from agentvisor.api.streaming.thread_stream import ThreadStream
from agentvisor.model.errors import InvalidError
from agentvisor.runs.follow import START, EventId
from agentvisor.runs.follow_thread import Place
from agentvisor.runs.read import Run, get_run

routes = Routes()


@routes.add("POST", "/threads/<thread_id>/runs/stream")
@routes.add("POST", "/runs/stream")
def stream_run(request: Request, body: RunCreate) -> Response:
    run = launch(request, body, body.stream_mode or ["values"], stream=True)
    delivery = Delivery(request, run, cancel_on_disconnect=body.on_disconnect == "cancel")
    return RunStream(delivery, START).respond()


@routes.add("GET", "/threads/<thread_id>/stream")
@routes.add("GET", f"/threads/<thread_id>/runs/{UNFINISHED}/stream")  # where clients rejoin
def join_thread_stream(request: Request, options: ThreadStreamOptions) -> Response:
    last_id = request.headers.get("last-event-id")
    modes = options.stream_modes or options.stream_mode or ["run_modes"]
    return ThreadStream(request, Place.parse(last_id) if last_id else None, modes).respond()


@routes.add("GET", "/threads/<thread_id>/runs/<run_id>/stream")
def join_stream(request: Request, options: RejoinOptions) -> Response:
    refuse_unsupported(checkpoint_id=options.checkpoint_id)
    run_id = request.path["run_id"].removesuffix(UNFINISHED)
    # A client that was following a run as it was rolled back is still owed the end.
    is_rejoining = run_id != request.path["run_id"]
    run = get_run(request.thread, run_id, even_if_hidden=is_rejoining)
    modes, recorded = options.stream_mode, run.request.spec.stream_modes or ["values"]
    if missing := [mode for mode in modes if mode not in recorded]:
        raise InvalidError(
            f"stream_mode: run {run.id} has no {missing[0]!r} events, only {', '.join(recorded)}. "
            "A run stores the modes that it was started with"
        )
    last_id = request.headers.get("last-event-id")
    delivery = _joining(request, run, options.cancel_on_disconnect)
    return RunStream(delivery, EventId.parse(last_id) if last_id else None, modes).respond()


@routes.add("POST", "/threads/<thread_id>/runs/wait")
@routes.add("POST", "/runs/wait")
def wait_for_result(request: Request, body: RunCreate) -> Response:
    cancels = _checked(request, body.on_disconnect == "cancel")
    run = launch(request, body, body.background_modes, wait=True)
    return Delivery(request, run, cancel_on_disconnect=cancels).result()


@routes.add("GET", "/threads/<thread_id>/runs/<run_id>/join")
def join_run(request: Request, options: JoinOptions) -> Response:
    cancels = _checked(request, options.cancel_on_disconnect)
    run = get_run(request.thread, request.path["run_id"])
    return _joining(request, run, cancels).result()


def _joining(request: Request, run: Run, cancels: bool) -> Delivery:
    """To leave is then to cancel, which being able to read another's run does not allow."""
    maker = run.request.user
    if cancels and (maker and maker.identity) != request.caller.name:
        request.thread_to("update", {"action": "interrupt", "metadata": {}})
    return Delivery(request, run, cancel_on_disconnect=cancels)


def _checked(request: Request, cancel_on_disconnect: bool) -> bool:
    if cancel_on_disconnect and not sees_disconnects(request):
        raise UnsupportedError(
            "cancelling on disconnect is not supported for wait and join behind a gateway, which "
            "does not say when a client leaves. It is for stream"
        )
    return cancel_on_disconnect
