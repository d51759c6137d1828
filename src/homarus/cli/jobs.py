"""`jobs`."""

import time

import click

from homarus.cli.common import group, json_option, open_workspace, show, show_json, show_list, tell
from homarus.errors import HomarusError
from homarus.gateway import client
from homarus.schedule import jobs, outbox
from homarus.store.text import clip, one_line

job_argument = click.argument("job_id", metavar="ID")


@group("jobs", invoke_without_command=True)
@json_option
@click.pass_context
def jobs_command(context: click.Context, as_json: bool) -> None:
    """Schedule work. Jobs run while `homarus serve` does."""
    if not context.invoked_subcommand:
        context.invoke(list_jobs, as_json=as_json)


@jobs_command.command("add")
@click.argument("text")
@click.option("--at", default="", help="Once: 2030-03-06T15:00, 15:00, or 20m from now.")
@click.option("--every", default="", help="At an interval, such as 30m, 2h or 1d.")
@click.option("--cron", default="", help='By a cron line, such as "0 9 * * 1-5".')
@click.option("--zone", default="", help="An IANA time zone (default: this machine's).")
@click.option("--deliver", default="", metavar="CHAT", help='A paired chat, or "inbox".')
@json_option
def add(text: str, deliver: str, as_json: bool, **when: str) -> None:
    """Have the agent do TEXT at a set time, and deliver its reply."""
    workspace = open_workspace()
    job = jobs.add(workspace, jobs.draft(workspace, text, deliver=deliver, **when))
    show_json(jobs.to_json(workspace, job)) if as_json else show(str(job))
    if not client.find(workspace.home):
        tell("Jobs run only while `homarus serve` does, and it is not running now.")


@jobs_command.command("list")
@click.option("--all", "everything", is_flag=True, help="Include upkeep and finished jobs.")
@json_option
def list_jobs(everything: bool, as_json: bool) -> None:
    """List the jobs."""
    workspace = open_workspace()
    found = [job for job in jobs.of(workspace) if everything or (job.due and not job.is_upkeep)]
    records = (jobs.to_json(workspace, job) for job in found)
    show_list(as_json, records, map(str, found), "There are no jobs.")


@jobs_command.command("history")
@job_argument
@json_option
def history(job_id: str, as_json: bool) -> None:
    """Show a job's latest runs, newest first."""
    workspace = open_workspace()
    runs = jobs.runs(workspace, jobs.find(workspace, job_id).id)
    lines = [f"{run.time}  {run.status:12}{clip(one_line(run.detail), 60)}" for run in runs]
    show_list(as_json, (run._asdict() for run in runs), lines, "It has not run yet.")


@jobs_command.command("run")
@job_argument
@json_option
def run(job_id: str, as_json: bool) -> None:
    """Have the gateway run a job now, and wait for the result."""
    workspace = open_workspace()
    if not client.find(workspace.home):
        raise HomarusError("Jobs run in the gateway. Start `homarus serve` first.")
    job = jobs.make_due(workspace, job_id)
    while jobs.find(workspace, job.id).due == job.due:
        if not client.find(workspace.home):
            raise HomarusError("The gateway stopped. The job runs when it is started again.")
        time.sleep(0.1)
    last = jobs.runs(workspace, job.id)[0]
    if last.status == "failed":
        raise HomarusError(last.detail)
    show_json(last._asdict()) if as_json else show(last.detail or "It had nothing to say.")


@jobs_command.command("pause")
@job_argument
def pause(job_id: str) -> None:
    """Stop a job from running, and keep it."""
    tell(str(jobs.pause(open_workspace(), job_id)))


@jobs_command.command("resume")
@job_argument
def resume(job_id: str) -> None:
    """Let a paused job run again."""
    tell(str(jobs.resume(open_workspace(), job_id)))


@jobs_command.command("remove")
@job_argument
def remove(job_id: str) -> None:
    """Remove a job and its history."""
    tell(f"Removed {jobs.remove(open_workspace(), job_id).id}.")


@jobs_command.command("inbox")
@click.option("--clear", is_flag=True, help="Remove the messages that are shown.")
@json_option
def inbox(clear: bool, as_json: bool) -> None:
    """Show every agent's messages that had no chat to go to."""
    home = open_workspace().home
    letters = outbox.inbox(home)
    records = ({"agent": x.agent, "date": x.time, "text": x.text} for x in letters)
    text = "\n\n".join(f"{x.time} {x.agent}\n{x.text}" for x in letters)
    show_list(as_json, records, [text], "The inbox is empty.")
    for letter in letters if clear else ():
        outbox.discard(home, letter)
