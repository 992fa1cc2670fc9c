"""`agentvisor compact` and `agentvisor expire`."""

from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

import click

from agentvisor.cli.operating import fail_if_any, open_services
from agentvisor.cli.operations.places import place_at, place_option
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import bytes_in, count, say, with_progress

if TYPE_CHECKING:
    from agentvisor.maintenance.passes import Effect, Job, Tally
    from agentvisor.temporal.services import Services

_dry_run = click.option("--dry-run", is_flag=True, help="Say what would be done, and do nothing.")


@click.command()
@click.argument("thread", required=False)
@click.option("--all", "everything", is_flag=True, help="Every thread, changed or not.")
@_dry_run
@stack_option(expose_value=False)
@place_option
def compact(thread: str | None, everything: bool, dry_run: bool, place: str | None) -> None:
    """Fold threads into packs, and collect their garbage.

    With no argument it takes the threads that are due, as the schedule does. What it replaces is
    freed by a later pass, once storage.gc_grace has gone by. Unless a thread is named, it also
    packs the audit trail and sweeps the store.
    """
    from agentvisor.maintenance import compaction
    from agentvisor.maintenance.approvals import pack_trail
    from agentvisor.threads.directory import Threads

    if thread and everything:
        raise click.UsageError("name a thread or give --all, not both")
    if place is not None:
        if dry_run:
            raise click.UsageError("--dry-run is for a stack; `usage` shows a place's garbage")
        _compact_place(place, thread)
        return
    services = open_services()
    threads = Threads(services)
    if thread:
        chosen = [threads.get(thread).id]
    elif everything:
        chosen = services.workflows.thread_ids()
    else:
        chosen = compaction.due_for_compaction(services, datetime.now(UTC))

    def job(thread_id: str) -> "Effect | None":
        if not (dry_run or thread or everything):
            return compaction.compact_if_due(services, thread_id)
        work = compaction.rehearse if dry_run else compaction.compact
        return work(found) if (found := threads.find(thread_id)) else None

    tally = _run("Compacting", chosen, job)
    _tell_of_compaction(tally, dry_run)
    if not thread:
        if days := pack_trail(services, dry_run=dry_run):
            click.echo(
                f"{'Would pack' if dry_run else 'Packed'} {count(days, 'day')} of the audit trail."
            )
        _sweep_store(services, None if everything else datetime.now(UTC), dry_run)
    fail_if_any(len(tally.failures))


@click.command()
@_dry_run
@stack_option(expose_value=False)
def expire(dry_run: bool) -> None:
    """Remove threads that have outlived their time to live.

    That is retention.idle_ttl, retention.paused_ttl, or a thread's own ttl. By default none does.
    It also sweeps the store, which frees the items that have expired, and applies
    retention.audit_ttl and retention.archive_after.
    """
    from agentvisor.maintenance.approvals import expire_trail
    from agentvisor.maintenance.parking import expired_while_parked, park_if_due, parking_clause
    from agentvisor.maintenance.retention import due_for_expiry, expire_if_due

    services = open_services()
    due = due_for_expiry(services, datetime.now(UTC))
    parked = list(expired_while_parked(services, datetime.now(UTC)))
    for thread_id in parked:
        if dry_run:
            say(f"{thread_id}: would expire from the archive")
        elif services.workflows.revive(thread_id) and thread_id not in due:
            due.append(thread_id)
    job = partial(expire_if_due, services, dry_run=dry_run)
    tally = _run("Expiring", due, job, "would expire" if dry_run else "expired")
    threads, freed = count(tally.changed, "thread"), bytes_in(tally.total.freed_bytes)
    click.echo(
        f"Would expire {threads}, and free {freed}."
        if dry_run
        else f"Expired {threads}, and freed {freed}."
    )
    if where := parking_clause(services, datetime.now(UTC)):
        job = partial(park_if_due, services, dry_run=dry_run)
        idle = _run("Archiving", services.workflows.thread_ids(where), job)
        tally.failures += idle.failures
        click.echo(f"{'Would archive' if dry_run else 'Archived'} {count(idle.changed, 'thread')}.")
    if days := expire_trail(services, datetime.now(UTC), dry_run=dry_run):
        click.echo(
            f"{'Would expire' if dry_run else 'Expired'} {count(days, 'day')} of the audit trail."
        )
    _sweep_store(services, datetime.now(UTC), dry_run)
    fail_if_any(len(tally.failures))


def _compact_place(location: str, thread: str | None) -> None:
    from agentvisor.maintenance import places

    place = place_at(location)
    chosen, freed = [place.get(thread).id] if thread else place.all_ids(), place.collect()
    tally = _run("Compacting", chosen, lambda thread_id: places.compact(place.get(thread_id)))
    tally.total = tally.total._replace(freed_bytes=freed)
    _tell_of_compaction(tally, dry_run=False)
    fail_if_any(len(tally.failures))


def _tell_of_compaction(tally: "Tally", dry_run: bool) -> None:
    freed, marked, written = map(bytes_in, tally.total)
    compacted = count(tally.changed, "thread")
    if dry_run:
        click.echo(f"Would compact {compacted}: write {written}, and free {marked}.")
    else:
        waiting = f"; {marked} more after the grace period" if tally.total.marked_bytes else ""
        click.echo(f"Compacted {compacted}: wrote {written}, freed {freed}{waiting}.")


def _sweep_store(services: "Services", due_by: datetime | None, dry_run: bool) -> None:
    from agentvisor.maintenance.store import StorePass

    store = StorePass(services.store, due_by, dry_run=dry_run)
    if not store.prefixes:
        return
    tally = _run("Sweeping the store", store.prefixes, store.job)
    freed, _, written = map(bytes_in, tally.total)
    swept = count(tally.changed, "namespace")
    click.echo(
        f"Would sweep {swept}: write {written}, and free {freed}."
        if dry_run
        else f"Swept {swept}: wrote {written}, freed {freed}."
    )
    fail_if_any(len(tally.failures), "namespace")


def _run(title: str, thread_ids: list[str], job: "Job", verb: str | None = None) -> "Tally":
    from agentvisor.maintenance.passes import Tally, visit_each

    tally = Tally()
    for visit in with_progress(title, visit_each(thread_ids, job), len(thread_ids)):
        tally.add(visit)
        if visit.error:
            say(f"{visit.thread_id}: {visit.problem}", err=True)
        elif visit.effect and verb:
            say(f"{visit.thread_id}: {verb}")
    return tally
