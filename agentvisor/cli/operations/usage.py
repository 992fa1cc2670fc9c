"""`agentvisor usage`."""

from typing import TYPE_CHECKING, Any

import click

from agentvisor.cli.operations.places import place_option, threads_at
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import bytes_in, print_json, print_table, say, with_progress

if TYPE_CHECKING:
    from agentvisor.storage.blobs import BlobStore
    from agentvisor.threads.usage import Usage


@click.command()
@click.argument("thread", required=False)
@click.option("--store", is_flag=True, help="Show the store's namespaces, and no threads.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@stack_option(expose_value=False)
@place_option
def usage(thread: str | None, store: bool, as_json: bool, place: str | None) -> None:
    """Show logical and stored bytes, by thread, channel and namespace.

    Logical bytes are what a saver that stores each checkpoint whole would hold.
    """
    from agentvisor.model.errors import DamageError, NotFoundError
    from agentvisor.store.keys import LOGS
    from agentvisor.threads.directory import Threads
    from agentvisor.threads.usage import usage_of

    if thread and store:
        raise click.UsageError("name a thread or give --store, not both")
    threads = threads_at(place)
    blobs = threads.services.store if isinstance(threads, Threads) else threads.store
    if store:
        raise SystemExit(0 if _show_store(blobs, as_json) else 1)
    chosen = [threads.get(thread).id] if thread else threads.all_ids()
    usages, is_whole = [], True
    for thread_id in with_progress("Measuring", chosen, len(chosen)):
        try:
            if found := threads.peek(thread_id):  # the list lags
                usages.append(usage_of(found))
        except NotFoundError:
            continue
        except DamageError as error:
            say(f"{thread_id}: {error}", err=True)
            is_whole = False
    usages.sort(key=lambda usage: -usage.stored_bytes)
    if as_json:
        print_json([usage.model_dump() for usage in usages])
    else:
        _print_threads(usages)
        click.echo()
        _print_channels(usages)
        if not thread and next(blobs.list(LOGS, page=1), None):
            click.echo()
            is_whole &= _show_store(blobs, as_json=False)
    if not is_whole:
        raise SystemExit(1)


def _show_store(blobs: "BlobStore", as_json: bool) -> bool:
    """False if a namespace is damaged."""
    from agentvisor.store.store import Store
    from agentvisor.store.survey import survey

    findings = sorted(survey(Store(blobs)), key=lambda finding: -finding.stored_bytes)
    for finding in findings:
        if finding.damage:
            say(f"{finding.name}: {finding.damage}", err=True)
    whole = [finding for finding in findings if not finding.damage]
    columns = ("items", "logical_bytes", "stored_bytes", "garbage_bytes")
    if as_json:
        print_json([{c: getattr(each, c) for c in ("namespace", *columns)} for each in whole])
    else:
        rows = [(each.name, *(getattr(each, c) for c in columns)) for each in whole]
        _print_table(("Namespace", "Items", "Logical", "Stored", "Garbage"), rows, counts=1)
    return len(whole) == len(findings)


def _print_threads(usages: "list[Usage]") -> None:
    rows = [
        (
            usage.thread_id,
            usage.checkpoints,
            usage.logical_bytes,
            usage.stored_bytes,
            usage.log_bytes,
            usage.run_bytes,
            usage.garbage_bytes,
        )
        for usage in usages
    ]
    headers = ("Thread", "Checkpoints", "Logical", "Stored", "Log", "Runs", "Garbage")
    _print_table(headers, rows, counts=1)


def _print_channels(usages: "list[Usage]") -> None:
    totals: dict[str, list[int]] = {}
    for usage in usages:
        for name, channel in usage.channels.items():
            sizes = (channel.logical_bytes, channel.distinct_bytes, channel.stored_bytes)
            before = totals.get(name, [0, 0, 0])
            totals[name] = [sum(pair) for pair in zip(before, sizes, strict=True)]
    rows = [(name, *sizes) for name, sizes in sorted(totals.items(), key=lambda kv: -kv[1][1])]
    _print_table(("Channel", "Logical", "Distinct", "Stored"), rows, counts=0)


def _print_table(headers: tuple[str, ...], rows: list[Any], counts: int) -> None:
    """Each row is a name, then `counts` plain numbers, then sizes."""
    if len(rows) > 1:
        rows = [*rows, ("Total", *map(sum, zip(*(row[1:] for row in rows), strict=True)))]
    cells = (
        (name, *map("{:,}".format, numbers[:counts]), *map(bytes_in, numbers[counts:]))
        for name, *numbers in rows
    )
    print_table([header.upper() for header in headers], cells, numbers=len(headers) - 1)
