"""LangGraph's saver interface over a thread's log."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextvars import copy_context
from functools import partial
from itertools import chain, islice
from typing import Any, Self, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from agentvisor.environment import load_settings
from agentvisor.hosting.session import Sessions
from agentvisor.langgraph.private_api import Transcript, TranscriptRef
from agentvisor.langgraph.saver import transcripts
from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.backend import Backend, no_such_checkpoint
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.langgraph.saver.invocations import expect_read
from agentvisor.langgraph.saver.search import Search
from agentvisor.model.errors import ConfigError, InvalidError
from agentvisor.model.settings import Settings
from agentvisor.place.claim import open_place, refuse_place, url_of
from agentvisor.place.directory import Place
from agentvisor.place.sessions import PlaceSessions
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.log.view import View

T = TypeVar("T")


class AgentVisorCheckpointer(BaseCheckpointSaver[Any]):
    """Saves a graph's checkpoints as deltas. It is sync and async, and thread-safe.

    Given a place, it needs no server. Given none, it shares a stack's threads: it reads
    `agentvisor.toml` and the environment on first use, and needs the bucket and Temporal but no
    worker. In a hosted run it is bound to that run's thread, either way.

    Args:
        place: A folder, or `s3://bucket/prefix`.
        serde: The serializer for channel values. Defaults to LangGraph's.
        settings: Used in place of the environment's.
        store: Used in place of the one that `storage.url` names.
    """

    def __init__(
        self,
        place: str | os.PathLike[str] | None = None,
        *,
        serde: SerializerProtocol | None = None,
        settings: Settings | None = None,
        store: BlobStore | None = None,
    ) -> None:
        super().__init__(serde=serde)
        # LangGraph copies a saver shallowly and rebinds its `serde`, so all state is in here.
        if place is None:
            self.backend = Backend(partial(_connect, settings, store))
        elif store is None:
            self.backend = Backend(partial(_open_place, url_of(place), settings))
        else:
            raise InvalidError("give a place or a store, not both")

    @classmethod
    def from_conn_string(
        cls, place: str | os.PathLike[str], *, serde: SerializerProtocol | None = None
    ) -> Self:
        """As LangGraph's own savers are made, for a `with` or an `async with`."""
        return cls(place, serde=serde)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def close(self) -> None:
        """Publish the pointers now, and not when Python exits. Saves are durable without it."""
        self.backend.close()

    def get_next_version(self, current: Any, channel: None) -> Any:
        """A plain counter. A thread imported from another saver keeps that one's text form."""
        if isinstance(current, str):
            count = current.partition(".")[0]
            return f"{int(count) + 1:0{len(count)}}.0"
        return (current or 0) + 1

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        expect_read()
        return self.backend.load(Codec(self.serde), config)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self.backend.save_and_wait(Codec(self.serde), config, checkpoint, metadata, new_versions)
        return Address.of(config)._replace(checkpoint_id=checkpoint["id"]).config()

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        if saved := self.backend.save_writes(Codec(self.serde), config, writes, task_id, task_path):
            saved.result()

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """Last commit first. With no config it visits every thread."""
        thread_ids = (
            [Address.of(config).thread_id] if config else self.backend.sessions.thread_ids()
        )
        search = Search.of(config, filter, before)
        sessions = (self.backend.sessions.open(each, refresh=True) for each in thread_ids)
        found = (search.run(session, Codec(self.serde)) for session in sessions if session)
        wanted = islice(chain.from_iterable(found), None if limit is None else max(limit, 0))
        yield from map(self.backend.migrated, wanted)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        at, codec = Address.of(config), Codec(self.serde)

        def read(view: View) -> dict[str, DeltaChannelHistory] | None:
            key = (at.namespace, at.checkpoint_id) if at.checkpoint_id else None
            target = view.stored(key) if key else view.head(at.namespace)
            return codec.delta_history(view, target, channels) if target else None

        # What was just read is at hand, unless the caller had its checkpoint from elsewhere.
        for refresh in (False, True) if at.checkpoint_id else (True,):
            session = self.backend.sessions.open(at.thread_id, refresh=refresh)
            if session and (history := session.log.read(read)) is not None:
                return history
        if at.checkpoint_id:  # an empty history would pass for an empty channel
            raise no_such_checkpoint(at.thread_id, at.checkpoint_id)
        return {channel: {"writes": []} for channel in channels}

    def get_transcript(self, *, config: RunnableConfig, ref: TranscriptRef) -> Transcript:
        at = Address.of(config)
        read = partial(
            transcripts.read, namespace=at.namespace, ref=ref, load=Codec(self.serde).load
        )
        session = self.backend.sessions.open(at.thread_id, refresh=False)
        return session.log.read(read) if session else read(None)

    def delete_thread(self, thread_id: str) -> None:
        self.backend.sessions.delete(str(thread_id))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """The target must not exist yet."""
        self.backend.sessions.copy(str(source_thread_id), str(target_thread_id))

    def delete_for_runs(
        self, run_ids: Sequence[str], *, thread_ids: Sequence[str] | None = None
    ) -> None:
        """A run id does not name its thread, so without `thread_ids` this visits every one."""
        runs: set[str | None] = {str(run_id) for run_id in run_ids}
        if runs:
            for thread_id in (
                self.backend.sessions.thread_ids() if thread_ids is None else thread_ids
            ):
                self.backend.drop(thread_id, lambda view: view.saved_by(runs))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """`keep_latest` leaves the state as it is: delta channels and paused subgraphs too."""
        if strategy not in ("keep_latest", "delete"):
            raise InvalidError(f"a prune strategy is keep_latest or delete, not {strategy!r}")
        for thread_id in thread_ids:
            if strategy == "delete":
                self.delete_thread(thread_id)
            else:
                self.backend.drop(str(thread_id), View.superseded)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        expect_read()
        return await self._off_loop(self.backend.load, Codec(self.serde), config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        saving = self.backend.save_soon(
            Codec(self.serde), config, checkpoint, metadata, new_versions
        )
        await asyncio.wrap_future(await asyncio.shield(asyncio.wrap_future(saving)))
        return Address.of(config)._replace(checkpoint_id=checkpoint["id"]).config()

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        save = self.backend.save_writes
        if saved := await self._off_loop(
            save, Codec(self.serde), config, writes, task_id, task_path
        ):
            await asyncio.wrap_future(saved)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        found = self.list(config, filter=filter, before=before, limit=limit)
        while checkpoint := await self._off_loop(next, found, None):
            yield checkpoint

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await self._off_loop(
            self.get_delta_channel_history, config=config, channels=channels
        )

    async def aget_transcript(self, *, config: RunnableConfig, ref: TranscriptRef) -> Transcript:
        return await self._off_loop(self.get_transcript, config=config, ref=ref)

    async def adelete_thread(self, thread_id: str) -> None:
        await self._off_loop(self.delete_thread, thread_id)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._off_loop(self.copy_thread, source_thread_id, target_thread_id)

    async def adelete_for_runs(
        self, run_ids: Sequence[str], *, thread_ids: Sequence[str] | None = None
    ) -> None:
        await self._off_loop(self.delete_for_runs, run_ids, thread_ids=thread_ids)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await self._off_loop(self.prune, thread_ids, strategy=strategy)

    async def _off_loop(self, function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        call = partial(function, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(
            self.backend.executor, copy_context().run, call
        )


def _open_place(url: str, settings: Settings | None) -> Sessions:
    settings = settings or load_settings()
    return PlaceSessions(Place(open_place(url, claiming=True), settings))


def _connect(settings: Settings | None, store: BlobStore | None) -> Sessions:
    # Imported here because an agent process must never load Temporal's client.
    from agentvisor.temporal.services import Services
    from agentvisor.threads.outside import OutsideSessions

    settings = settings or load_settings()
    if not (store or settings.storage.url):
        raise ConfigError(
            "storage.url is not set. To save with no server, name a place: "
            'AgentVisorCheckpointer("./state"). '
            "To share the threads of `agentvisor dev`, load its variables first: "
            "set -a; . .agentvisor/env"
        )
    services = Services(settings, store)
    refuse_place(services.store)
    return OutsideSessions(services)
