"""`status` and `doctor`."""

from collections.abc import Iterator
from typing import Any

import click

from homarus.cli.common import command, json_option, open_workspace, show, show_json
from homarus.errors import HomarusError
from homarus.health.status import SPEND_DAYS, status
from homarus.store.text import clip, one_line

_EMBEDDER = {
    "ready": "by keywords and meaning",
    "missing": "by keywords, as the embedder is not downloaded yet",
    "off": "by keywords, as the embedder is off",
}


@command("status")
@json_option
def status_command(as_json: bool) -> None:
    """Show the queue, each link of learning, jobs and spend. Fails if something is broken."""
    report = status(open_workspace())
    show_json(report) if as_json else show("\n".join(_status_lines(report)))
    _fail_on_problems(report)


@command("doctor")
@click.option("--fix", is_flag=True, help="Mend what can be mended without loss.")
@json_option
def doctor_command(fix: bool, as_json: bool) -> None:
    """Check the settings, files, learning and schedule, and explain each fault."""
    from homarus.health.doctor import doctor

    report = doctor(open_workspace(), fix=fix)
    if as_json:
        show_json(report)
    else:
        lines = [*_link_lines(report), "", *(f"Fixed: {text}" for text in report["fixed"])]
        lines += _finding_lines(report)
        if report["ok"]:
            lines.append("No faults found.")
        if report["fixable"]:
            lines.append("`homarus doctor --fix` mends some of this.")
        show("\n".join(lines).strip())
    _fail_on_problems(report)


def _fail_on_problems(report: dict[str, Any]) -> None:
    if report["problems"]:
        first, *others = report["problems"]
        raise HomarusError(f"{first} (and {len(others)} more)" if others else first)


def _status_lines(report: dict[str, Any]) -> Iterator[str]:
    gateway, background = report["gateway"], report["background"]
    yield f"Agent    {report['agent']}, with the model {report['model']}"
    yield f"Gateway  {gateway['url'] if gateway else 'not running; `homarus serve` starts it'}"
    yield from (f"Channel  {name}: {state}" for name, state in report["channels"].items())
    yield f"Queue    {report['pending']} pending, {report['parked']} parked"
    yield f"Waiting  {report['proposals']} in `review`, {report['inbox']} in `jobs inbox`"
    yield f"Recall   {report['index']['documents']:,} documents, {_EMBEDDER[report['embedder']]}"
    yield ""
    yield from _link_lines(report)
    if report["jobs"]:
        yield ""
    for job in report["jobs"]:
        coming = "paused" if job["paused"] else f"next {_short(job['next'])}"
        last = f"last run {job['last_run']['status']}" if job["last_run"] else "not run yet"
        yield f"{job['id']:11} {coming:22} {last:21} {clip(one_line(job['text']), 12)}"
    yield f"\nBackground calls today: {background['today']:,} of {background['cap']:,} tokens"
    if report["spend"]:
        yield f"{f'Last {SPEND_DAYS} days':14}{'calls':>7}{'failed':>8}{'tokens in':>12}{'out':>10}"
    row = "{purpose:14}{calls:7,}{failed:8,}{input_tokens:12,}{output_tokens:10,}"
    yield from (row.format(**spend) for spend in report["spend"])
    yield from _finding_lines(report)


def _link_lines(report: dict[str, Any]) -> Iterator[str]:
    if report["links"]:
        yield f"{'Link':9}{'State':9}{'Last success':18}Backlog  No output"
    for link in report["links"]:
        state = "BROKEN" if link["broken"] else "working" if link["working"] else "not yet"
        yield (
            f"{link['name']:9}{state:9}{_short(link['last_success']):18}"
            f"{link['backlog']:7}{link['without_output']:11}  {link['note']}"
        )


def _finding_lines(report: dict[str, Any]) -> Iterator[str]:
    yield from (f"Warning: {text}" for text in report["warnings"])
    yield from (f"Problem: {text}" for text in report["problems"])


def _short(time: str | None) -> str:
    return time[:16].replace("T", " ") if time else "never"
