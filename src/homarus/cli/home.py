"""`agents`, `team`, `pair`, `jobs`, `status` and `doctor`: running a home."""

from collections.abc import Callable

import click

from homarus import commands
from homarus.cli.common import command, emit, group, json_option, open_workspace
from homarus.language import say
from homarus.store.home import Home

job_argument = click.argument("job_id", metavar="ID")


@group("agents")
def agents_command() -> None:
    """Add, list and remove agents. Each has its own memory, lessons and skills."""


@agents_command.command("add")
@click.argument("name")
def add_agent(name: str) -> None:
    """Create an agent."""
    emit(commands.team.add_agent(Home(), name))


@agents_command.command("list")
@json_option
def list_agents(as_json: bool) -> None:
    """List the agents."""
    emit(commands.team.list_agents(Home()), as_json)


@agents_command.command("remove")
@click.argument("name")
def remove_agent(name: str) -> None:
    """Remove an agent. Its folder is set aside, not deleted."""
    emit(commands.team.remove_agent(Home(), name))


@group("team")
def team_command() -> None:
    """Share files between agents, and correct them all."""


@team_command.command("list")
@json_option
def list_files(as_json: bool) -> None:
    """List the shared files, each with its writer and the posts that wait for it."""
    emit(commands.team.list_shared(open_workspace().home), as_json)


@team_command.command("share")
@click.argument("name", metavar="FILE")
def share(name: str) -> None:
    """Make --agent the one writer of shared-context/FILE."""
    emit(commands.team.share_file(open_workspace(), name))


@team_command.command("feedback")
@click.argument("text")
def feedback(text: str) -> None:
    """Send a correction to FEEDBACK-LOG.md, for every agent."""
    emit(commands.team.feedback(open_workspace(), text))


@command("pair")
@click.argument("code", required=False)
@click.option("--owner", is_flag=True, help="This chat is you: it sees memory, teaches, approves.")
@click.option("--client", metavar="NAME", help="Print a token for an API client instead.")
@click.option("--trust", is_flag=True, help="With --client: what it sends teaches without review.")
@click.option("--remove", is_flag=True, help="Shut out the chat with this address, or the client.")
@json_option
def pair_command(
    code: str | None, owner: bool, client: str | None, trust: bool, remove: bool, as_json: bool
) -> None:
    """Admit the chat that was given CODE, and route it to --agent. With no CODE, list them.

    A paired chat's address in place of CODE routes it anew.
    """
    workspace, team = open_workspace(), commands.team
    if (code and client) or (trust and not client) or (owner and not code):
        raise click.UsageError(
            say("Write `pair CODE [--owner]` or `pair --client NAME [--trust]`.")
        )
    if client and remove:
        emit(team.revoke_client(workspace.home, client))
    elif client:
        emit(team.admit_client(workspace.home, client, trusted=trust), as_json)
    elif remove:
        emit(team.unpair_chat(workspace.home, code or ""))
    elif code:
        emit(team.pair_chat(workspace, code, owner=owner), as_json)
    else:
        emit(team.list_paired(workspace.home), as_json)


@group("jobs", invoke_without_command=True)
@json_option
@click.pass_context
def jobs_command(context: click.Context, as_json: bool) -> None:
    """Schedule work. Jobs run while `homarus serve` does."""
    if not context.invoked_subcommand:
        context.invoke(list_jobs, as_json=as_json)


def timing_options(command: Callable[..., None]) -> Callable[..., None]:
    options = {
        "--when": 'In words, such as "weekdays at 8" or "明天上午9点".',
        "--at": "Once: 2030-03-06T15:00, 15:00, or 20m from now.",
        "--every": "At an interval, such as 30m, 2h or 1d.",
        "--cron": 'By a cron line, such as "0 9 * * 1-5".',
        "--zone": "An IANA time zone (default: yours).",
    }
    for name, about in reversed(options.items()):
        command = click.option(name, default="", help=about)(command)
    return command


@jobs_command.command("add")
@click.argument("text")
@timing_options
@click.option("--deliver", default="", metavar="CHAT", help='A paired chat, or "inbox".')
@json_option
def add_job(text: str, deliver: str, as_json: bool, **when: str) -> None:
    """Have the agent do TEXT at a set time, and deliver its reply."""
    emit(
        commands.jobs.add_job(open_workspace(), text, deliver=deliver, paused=False, **when),
        as_json,
    )


@jobs_command.command("edit")
@job_argument
@click.argument("text", default="")
@timing_options
@click.option("--deliver", metavar="CHAT", help='A paired chat, or "inbox".')
@json_option
def edit_job(job_id: str, text: str, deliver: str | None, as_json: bool, **when: str) -> None:
    """Change what a job does, when it runs, or where its reply goes."""
    emit(commands.jobs.edit_job(open_workspace(), job_id, text, deliver=deliver, **when), as_json)


@jobs_command.command("list")
@click.option("--all", "everything", is_flag=True, help="Include upkeep and finished jobs.")
@json_option
def list_jobs(everything: bool, as_json: bool) -> None:
    """List the jobs."""
    emit(commands.jobs.list_jobs(open_workspace(), everything=everything), as_json)


@jobs_command.command("history")
@job_argument
@json_option
def history(job_id: str, as_json: bool) -> None:
    """Show a job's latest runs, newest first."""
    emit(commands.jobs.list_runs(open_workspace(), job_id), as_json)


@jobs_command.command("run")
@job_argument
@json_option
def run(job_id: str, as_json: bool) -> None:
    """Have the gateway run a job now, and wait for the result."""
    emit(commands.jobs.run_job(open_workspace(), job_id), as_json)


@jobs_command.command("pause")
@job_argument
def pause(job_id: str) -> None:
    """Stop a job from running, and keep it."""
    emit(commands.jobs.pause_job(open_workspace(), job_id))


@jobs_command.command("resume")
@job_argument
def resume(job_id: str) -> None:
    """Let a paused job run again."""
    emit(commands.jobs.resume_job(open_workspace(), job_id))


@jobs_command.command("remove")
@job_argument
def remove_job(job_id: str) -> None:
    """Remove a job and its history."""
    emit(commands.jobs.remove_job(open_workspace(), job_id))


@jobs_command.command("inbox")
@click.option("--clear", is_flag=True, help="Remove the messages that are shown.")
@json_option
def inbox(clear: bool, as_json: bool) -> None:
    """Show every agent's messages that had no chat to go to."""
    workspace = open_workspace()
    emit(letters := commands.jobs.read_inbox(workspace), as_json)
    if clear:
        commands.jobs.discard(workspace, {letter.number for letter in letters.value})


@command("status")
@json_option
def status_command(as_json: bool) -> None:
    """Show the queue, each link of learning, jobs and spend. Fails if something is broken."""
    emit(commands.health.status(open_workspace()), as_json)


@command("doctor")
@click.option("--fix", is_flag=True, help="Mend what can be mended without loss.")
@click.option("--model", is_flag=True, help="Also try each model with three small calls.")
@json_option
def doctor_command(fix: bool, model: bool, as_json: bool) -> None:
    """Check the settings, files, learning and schedule, and explain each fault."""
    emit(commands.health.doctor(open_workspace(), fix=fix, model=model), as_json)
