"""`agentvisor import` and `agentvisor export`."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import click

from agentvisor.cli.operating import fail_if_any
from agentvisor.cli.operations.places import place_option, threads_at
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import count, say, with_progress
from agentvisor.model.errors import AgentVisorError

if TYPE_CHECKING:
    from agentvisor.langgraph.transfer.importing import Imported

_threads = click.option(
    "--thread", "chosen", multiple=True, metavar="ID", help="Only this thread. May be repeated."
)


@click.command("import")
@click.argument("source")
@_threads
@click.option("--agent", help="The agent in langgraph.json that the threads belong to.")
@stack_option(expose_value=False)
@place_option
def import_(source: str, chosen: tuple[str, ...], agent: str | None, place: str | None) -> None:
    """Copy threads in from PostgresSaver or SqliteSaver.

    SOURCE is a postgresql:// URL or a SQLite file, and is only read. Run it again to finish an
    import that was cut short, or to take in what the source has saved since.
    """
    from agentvisor.langgraph.transfer.importing import ImportResult, import_thread
    from agentvisor.langgraph.transfer.opening import open_source
    from agentvisor.maintenance.integrity.rebuild import finish_creating
    from agentvisor.maintenance.passes import THREADS_AT_ONCE
    from agentvisor.model.threads import check_thread_id
    from agentvisor.threads.directory import Threads

    saved = open_source(source)
    listed = saved.thread_ids()  # a source that cannot be read is one error, not one a thread
    thread_ids, threads = list(dict.fromkeys(chosen)) or listed, threads_at(place, claiming=True)

    def attempt(thread_id: str) -> "Imported | None":
        try:
            if isinstance(threads, Threads):
                finish_creating(threads.services, check_thread_id(thread_id))
            return import_thread(threads, saved, thread_id, agent)
        except AgentVisorError as error:
            say(f"{thread_id}: {error}", err=True)
            return None

    with ThreadPoolExecutor(THREADS_AT_ONCE) as pool:
        results = list(with_progress("Importing", pool.map(attempt, thread_ids), len(thread_ids)))
    done = [result for result in results if result]
    outcomes = Counter(result.outcome for result in done)
    tally = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in ImportResult)
    checkpoints = count(sum(result.checkpoints for result in done), "checkpoint")
    click.echo(f"Of {count(len(results), 'thread')}: {tally} ({checkpoints}).")
    if left_out := sum(result.beyond_limits for result in done):
        click.echo(f"temporal.max_checkpoint_history leaves out the oldest {left_out:,}.")
    fail_if_any(len(results) - len(done))


@click.command()
@click.argument("file")
@_threads
@stack_option(expose_value=False)
@place_option
def export(file: str, chosen: tuple[str, ...], place: str | None) -> None:
    """Copy LangGraph threads out to a SqliteSaver file."""
    from agentvisor.langgraph.transfer.exporting import export_thread, open_target
    from agentvisor.langgraph.transfer.sqlite import path_of

    threads = threads_at(place)
    thread_ids = [threads.get(thread_id).id for thread_id in dict.fromkeys(chosen)]
    thread_ids = thread_ids or threads.all_ids()
    written, failed = [], 0
    with open_target(path_of(file)) as database:
        for thread_id in with_progress("Exporting", thread_ids, len(thread_ids)):
            try:
                if thread := threads.peek(thread_id):  # the list lags
                    written.append(export_thread(thread, database))
            except AgentVisorError as error:
                say(f"{thread_id}: {error}", err=True)
                failed += 1
    exported = count(len(written) - written.count(0), "thread")
    click.echo(f"Exported {exported} ({count(sum(written), 'checkpoint')}).")
    if empty := written.count(0):
        click.echo(f"Passed over {count(empty, 'thread')} with no LangGraph checkpoint.")
    fail_if_any(failed)
