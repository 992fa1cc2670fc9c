"""`agentvisor check`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from agentvisor.cli.operating import open_services
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import count, print_json, say, with_progress

_LIMIT = (
    "No node was run, so a question that has changed is found only when it is answered, and is "
    "then asked anew."
)


@click.command()
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default="langgraph.json",
    help="The file that lists agents.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@stack_option(expose_value=False)
def check(config: Path, as_json: bool) -> None:
    """Try this folder's code against the stack's paused threads.

    It names each thread that has a node, a key or a state which the code would drop or refuse, and
    exits with 1 if there is any. It runs no node and writes nothing.
    """
    from agentvisor.guest.agent.rehearsal import Rehearsal
    from agentvisor.project.config import Project
    from agentvisor.runs.questions.paused import paused_ids, read_paused

    project, services = Project.load(config), open_services()
    ids = paused_ids(services)
    checked, refused = 0, []
    with redirect_stdout(sys.stderr):  # what the project prints is no part of the report
        rehearsal = Rehearsal(services.settings, project, services.store)
        rehearsal.check_migrations()
        for thread in with_progress("Checking", read_paused(services, ids), len(ids)):
            if thread is None:
                continue
            checked += 1
            problems = rehearsal.problems(*thread.saved) if thread.saved else [thread.damage]
            if problems:
                refused.append(
                    {"thread_id": thread.id, "agent": thread.agent, "problems": problems}
                )
    if as_json:
        print_json({"checked": checked, "refused": refused, "note": _LIMIT})
    else:
        for each in refused:
            say(f"{each['thread_id']} ({each['agent']}): {'; '.join(each['problems'])}")
        say(f"Checked {count(checked, 'paused thread')}: {len(refused):,} would be refused.")
        say(_LIMIT)
    if refused:
        raise SystemExit(1)
