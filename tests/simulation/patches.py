"""Pointing the product's clocks, threads and chance at the kernel, for the rest of the process."""

import datetime
import os
import random
import sys
import time
from concurrent.futures import Future
from contextlib import nullcontext
from functools import cache
from types import SimpleNamespace

from agentvisor.guest import heartbeats, supervisor
from agentvisor.storage.blobs import contract
from agentvisor.temporal import pointers
from agentvisor.temporal.worker import activities
from agentvisor.workflow import thread
from tests.simulation import kernel, temporal


class _Clock(type):
    def __instancecheck__(cls, value):
        return isinstance(value, datetime.datetime)

    def __getattr__(cls, name):
        return getattr(datetime.datetime, name)

    def now(cls, zone):
        return datetime.datetime.fromtimestamp(kernel.current.time, zone)


class _Thread:
    def __init__(self, target, **_):
        self._target = target

    def start(self):
        self._task = kernel.current.spawn(kernel.current.process, self._target)

    def join(self):
        self._task.done.wait()


class _Timer(_Thread):
    def __init__(self, seconds, function):
        self._cancelled = cancelled = kernel.Event()
        super().__init__(lambda: cancelled.wait(seconds) or function())

    def cancel(self):
        self._cancelled.set()


class _AtOnce(nullcontext):
    """What is done beside something else is done just before it."""

    def __init__(self, *_, **__):
        super().__init__(self)

    def submit(self, request):
        future = Future()
        try:
            future.set_result(request())
        except Exception as error:
            future.set_exception(error)
        return future


@cache
def install():
    time.time = time.monotonic = lambda: kernel.current.time
    time.clock_gettime = lambda _: kernel.current.time
    time.time_ns = lambda: int(kernel.current.time * 1e9)
    time.sleep = lambda seconds: kernel.current.sleep(seconds)
    os.urandom = random._urandom = lambda size: kernel.current.rng.randbytes(size)
    clock = _Clock("datetime", (), {})
    for name, module in list(sys.modules.items()):
        if name.startswith("agentvisor") and getattr(module, "datetime", None) is datetime.datetime:
            module.datetime = clock
    heartbeats.threading = pointers.threading = SimpleNamespace(
        Thread=_Thread, Timer=_Timer, Event=kernel.Event, Lock=nullcontext, RLock=nullcontext
    )
    contract.ThreadPoolExecutor = _AtOnce
    supervisor.safe_to_host = lambda _: None
    supervisor._CHECK_SECONDS = 1
    thread.workflow = temporal.WorkflowApi()
    activities.activity = temporal.ActivityApi()
