"""The commands of `rules` that try rules out: `check`, `test`, `replay` and `allow`."""

import asyncio
import sys
from collections import Counter
from pathlib import Path

import click

from homarus.checks.actions import Action
from homarus.cli.common import (
    agent_name,
    can_ask,
    command,
    json_option,
    open_workspace,
    read_input,
    scope_options,
    show,
    show_json,
    tell,
)
from homarus.errors import HomarusError
from homarus.lessons import examples, promotion, steps
from homarus.lessons.guard import Guard
from homarus.lessons.projects import project_of
from homarus.lessons.scope import Scope
from homarus.lessons.selection import Selection
from homarus.store.text import clip, counted, decode, one_line

MAX_CHECKED_BYTES = 4 * 2**20
_VERDICTS = {
    "holds": "holds",
    "caught": "caught by its check",
    "broken": "broken",
    "unknown": "cannot tell",
}


@command("check")
@click.option("--command", "line", metavar="LINE", help="Check this shell line. It is not run.")
@click.option("--file", "path", metavar="PATH", help="Check the text as this file's new content.")
@scope_options
@json_option
def check_text(line: str | None, path: str | None, scope: Scope, as_json: bool) -> None:
    """Check the text on stdin as a reply. Exits with 1 if it breaks a rule."""
    if line is not None and path is not None:
        raise HomarusError("Choose only one of --command and --file.")
    action = Action("command", line) if line is not None else _from_stdin(path)
    workspace = open_workspace()
    project = scope.name if scope.kind == "project" else project_of(Path.cwd(), workspace)
    guard = Guard(Selection(workspace, "", project, scopes=[scope]))
    found = guard.violations(action)
    if as_json:
        show_json([violation.to_json() for violation in found])
    for violation in () if as_json else found:
        show(str(violation))
    for problem in guard.problems:
        (tell if as_json else show)(problem)
    sys.exit(1 if found or guard.problems else 0)


def _from_stdin(path: str | None) -> Action:
    text = decode(read_input(MAX_CHECKED_BYTES >> 20), "The input").text
    return Action("reply", text=text) if path is None else Action("write", path, text)


@command("test")
@click.argument("rule_id", metavar="[ID]", required=False)
@json_option
def test_rules(rule_id: str | None, as_json: bool) -> None:
    """Run each rule's examples against its checks. Exits with 1 if one fails."""
    workspace = open_workspace()
    every = (
        [promotion.find(workspace, rule_id)]
        if rule_id
        else promotion.with_enforced_lessons(workspace)
    )
    results = [examples.test(workspace, rule) for rule in every]
    failed = [result for result in results if result.failures]
    if as_json:
        show_json([result.to_json() for result in results])
        sys.exit(1 if failed else 0)
    tested = [result for result in results if result.examples or result.failures]
    for rule, count, failures in tested:
        verdict = "FAIL" if failures else "ok  "
        show(f"{verdict}  {rule.id}  {counted(count, 'example')}  {clip(rule.text, 20)}")
        for failure in failures:
            show(f"      {failure}")
    untested = len(results) - len(tested)
    show(f"{len(tested) - len(failed)} passed, {len(failed)} failed, {untested} without examples.")
    sys.exit(1 if failed else 0)


@command("replay")
@click.option("--model", default="", metavar="PROVIDER:NAME", help="Ask this model instead.")
@click.option("--limit", type=click.IntRange(1), default=20, help="How many, the newest first.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
def replay_corrections(model: str, limit: int, yes: bool, as_json: bool) -> None:
    """Ask the prompts that you once corrected again, and report which corrections hold.

    No tool is run and nothing is stored.
    """
    asyncio.run(_replay(model, limit, ask=can_ask() and not yes, as_json=as_json))


async def _replay(model: str, limit: int, *, ask: bool, as_json: bool) -> None:
    from homarus.agent import replay
    from homarus.agent.conversation import Agent

    async with Agent(agent_name()) as agent:
        cases = await replay.cases(agent, limit, model)
        if not cases:
            tell("No corrected prompt is on record, so there is nothing to replay.")
            return show_json([]) if as_json else None
        calls = counted(sum(case.calls for case in cases), "call")
        size = sum(case.turn.request().tokens() for case in cases)
        label = cases[0].turn.run.models.endpoint().label
        cost = f"{calls} to {label}, and about {size:,} tokens of input"
        tell(f"Replaying {counted(len(cases), 'correction')} costs {cost}.")
        if ask:
            click.confirm("Go on?", default=True, abort=True, err=True)
        results = []
        async for result in replay.replay(cases):
            results.append(result)
            if not as_json:
                rule, prompt = result.case.rule, clip(one_line(result.case.prompt), 20)
                show(f"{_VERDICTS[result.verdict]}: {clip(rule.text, 30)} ({rule.id})")
                show(f"    Asked “{prompt}”. {result.detail}".rstrip())
    if as_json:
        return show_json([result.to_json() for result in results])
    counts = Counter[str](result.verdict for result in results)
    return show("; ".join(f"{words.capitalize()}: {counts[v]}" for v, words in _VERDICTS.items()))


@command("allow")
def allow_once() -> None:
    """Let the tool call that was blocked last through, once."""
    allowed = steps.allow_latest(open_workspace())
    tell(f"Allowed once, within the hour: {clip(one_line(allowed.subject), 60)}")
