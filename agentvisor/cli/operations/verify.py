"""`agentvisor verify`."""

from itertools import chain
from typing import TYPE_CHECKING

import click

from agentvisor.cli.operating import open_services
from agentvisor.cli.operations.places import place_at, place_option
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import count, say, with_progress

if TYPE_CHECKING:
    from agentvisor.storage.blobs import BlobStore


@click.command()
@click.argument("thread", required=False)
@click.option(
    "--rebuild", is_flag=True, help="Restore workflows and schedules that Temporal has lost."
)
@stack_option(expose_value=False)
@place_option
def verify(thread: str | None, rebuild: bool, place: str | None) -> None:
    """Check every object that threads' pointers reach, and all else that is stored.

    It names each damaged object, and exits with 1 if there is any.
    """
    from agentvisor.maintenance.approvals import damage_in_trail
    from agentvisor.maintenance.integrity.definitions import verify_definitions
    from agentvisor.maintenance.integrity.findings import Findings

    if place is not None:
        if rebuild:
            raise click.UsageError("--rebuild is for a stack: a place has no workflows")
        raise SystemExit(1 if _verify_place(place, thread) else 0)
    services = open_services()
    threads = Findings(services, thread, rebuilding=rebuild)
    findings = with_progress("Verifying", threads, len(threads))
    # After the threads, so that a cron whose schedule is restored finds its thread there.
    definitions = () if thread else verify_definitions(services, rebuilding=rebuild)
    checked = damaged = rebuilt = 0
    for finding in chain(findings, definitions):
        checked, damaged = checked + finding.is_thread, damaged + bool(finding.damage)
        rebuilt += finding.rebuilt
        for line in ["rebuilt"] * finding.rebuilt + finding.damage:
            say(f"{finding.name}: {line}")
    if thread and not checked:
        raise click.ClickException(f"thread {thread!r} was not found")
    also = f", {rebuilt:,} rebuilt" if rebuild else ""
    click.echo(f"Verified {count(checked, 'thread')}: {damaged:,} damaged{also}.")
    if not thread:
        damaged += _verify_store(services.store)
        for problem in damage_in_trail(services):
            damaged += 1
            say(f"The audit trail: {problem}")
    if damaged:
        raise SystemExit(1)


def _verify_place(location: str, thread: str | None) -> int:
    from agentvisor.maintenance import places
    from agentvisor.storage.keys import thread_prefix

    place = place_at(location)
    prefixes = [thread_prefix(place.get(thread).id)] if thread else place.prefixes()
    checked = (places.verify(place, prefix) for prefix in prefixes)
    found = list(filter(None, with_progress("Verifying", checked, len(prefixes))))
    for name, damage in found:
        for line in damage:
            say(f"{name}: {line}")
    damaged = sum(bool(each.damage) for each in found)
    click.echo(f"Verified {count(len(found), 'thread')}: {damaged:,} damaged.")
    return damaged


def _verify_store(blobs: "BlobStore") -> int:
    from agentvisor.store.store import Store
    from agentvisor.store.survey import survey

    findings = list(with_progress("Verifying the store", survey(Store(blobs)), None))
    damaged = [finding for finding in findings if finding.damage]
    for finding in damaged:
        say(f"{finding.name}: {finding.damage}")
    if findings:
        click.echo(f"Verified {count(len(findings), 'namespace')}: {len(damaged):,} damaged.")
    return len(damaged)
