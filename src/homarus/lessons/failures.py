"""The error ledger: commands that failed, and what fixed them.

Error text comes from outside. It is stored as data, never sent as advice and never promoted
by count, and it stops mattering when the command works again or when it expires.
"""

import re
from collections.abc import Sequence

from homarus.checks import shell
from homarus.checks.actions import Action
from homarus.errors import EXPECTED, explain, log
from homarus.language import say
from homarus.lessons import ledger, steps
from homarus.lessons.ledger import Entry
from homarus.store import clock
from homarus.store.home import Workspace
from homarus.store.scope import of_project
from homarus.store.settings import LessonSettings
from homarus.store.transaction import Transaction
from homarus.text import markdown
from homarus.text.strings import clip, digest, one_line, slug

STEPS_KEPT = 3

# For these, a non-zero exit is an answer, and success mends nothing.
_QUESTIONS = {"grep", "rg", "egrep", "diff", "cmp", "test", "[", "[[", "which", "command", "false"}
_LOOKS = {*_QUESTIONS, "ls", "cat", "cd", "pwd", "echo", "head", "tail", "find", "wc", "true"}
_TELLING = r"(?i)error|not found|no such|denied|cannot|can't|fail|refused|fatal|错误|失败"


def after_call(
    workspace: Workspace,
    work: steps.Work,
    actions: Sequence[Action],
    output: str,
    failed: bool | None,
) -> str:
    """Record a tool call that ran, ours or a client's. `failed` is None if that is unknown.

    Returns what fixed the same failure before, if anything did.
    """
    steps.record(workspace, work, steps.carried_out(actions, failed), "ran")
    if failed is None or not actions or actions[0].kind != "command":
        return ""
    try:
        if failed:
            return _record_failure(
                workspace, actions[0].subject, output, work.project, work.session
            )
        _record_success(workspace, actions[0].subject, work.project, work.session)
    except EXPECTED as error:
        log.warning(say("The error ledger was not updated. {}", explain(error)))
    return ""


def _record_failure(
    workspace: Workspace, command: str, output: str, project: str, session: str
) -> str:
    """Returns what fixed the same failure before, if anything did."""
    ran = shell.parse(command).commands
    if not ran or ran[-1].program in _QUESTIONS:
        return ""
    command, redact = _stored(workspace, command), workspace.home.redact
    lines = [one_line(line)[:300] for line in redact(output[-20_000:]).split("\n") if line.strip()]
    telling = next((x for x in reversed(lines) if re.search(_TELLING, x)), "".join(lines[-1:]))
    program = next((one.program for one in ran if one.program != "cd"), "cd")
    symptom = digest(slug(re.sub("[0-9]+", "", telling)))[:8]
    key = f"{slug(program) or 'shell'}.{symptom}"
    with workspace.transaction(say("Error: {}", command)) as files:
        alike = [
            e
            for e in _ours(ledger.entries(workspace, files, ["ERR"]), project)
            if e.fields.get("pattern-key") == key
        ]
        entry = next((e for e in alike if e.fields["command"] == command), None)
        if entry:
            again = {"Recurrence-Count": str(entry.count + 1), "Last-Seen": clock.today()}
            ledger.update(files, entry, again | {"Status": "pending", "Reproducible": "yes"})
        else:
            sections = {
                "Summary": markdown.escape(f"`{command}` failed: {clip(telling, 40)}"),
                "Error": "\n".join(["```", *map(_inert, lines[-8:]), "```"]),
            }
            fields = {
                "Area": "tools",
                "Source": "error",
                "Reproducible": "unknown",
                "Scope": str(of_project(project)),
                "Command": command,
                "Pattern-Key": key,
                "Recurrence-Count": "1",
                "First-Seen": clock.today(),
                "Last-Seen": clock.today(),
                "See Also": ", ".join(other.id for other in alike[-3:]),
            }
            entry = ledger.add(
                files, ledger.path_of(workspace.root, "ERR"), program, sections, fields
            )
        sql = "INSERT OR REPLACE INTO failures VALUES (?, ?, ?, '')"
        files.also(sql, workspace.name, session, entry.id)
    usable = [e for e in (*alike, entry) if e.fields.get("fix") and not expired(workspace, e)]
    if not usable:
        return ""
    known = usable[-1]
    return f"This failure was seen before ({known.id}). What worked then: {known.fields['fix']}"


def _record_success(workspace: Workspace, command: str, project: str, session: str) -> None:
    """Retire the failures that this disproves, with the steps that led here as their fix."""
    failing = [
        e for e in _ours(ledger.entries(workspace, types=["ERR"]), project) if e.status == "pending"
    ]
    if not failing:
        return
    command, mine = _stored(workspace, command), (workspace.name, session)
    sql = "SELECT entry, steps FROM failures WHERE agent = ? AND session = ?"
    since = {entry: said.splitlines() for entry, said in workspace.state.run(sql, *mine)}
    mended = [
        entry
        for entry in failing
        if entry.fields["command"] == command
        or (entry.id in since and _is_variant(command, entry.fields["command"]))
    ]
    if not all(one.program in _LOOKS for one in shell.parse(command).commands):
        for entry_id, taken in since.items():
            workspace.state.run(
                "UPDATE failures SET steps = ? WHERE agent = ? AND session = ? AND entry = ?",
                "\n".join([*taken, command][-STEPS_KEPT:]), *mine, entry_id,
            )  # fmt: skip
    if not mended:
        return
    with workspace.transaction(say("Resolve error: {}", command)) as files:
        for entry in ledger.entries(workspace, files, ["ERR"]):
            if entry.status == "pending" and entry.id in {one.id for one in mended}:
                taken = since.get(entry.id, [])
                if entry.fields["command"] != command:
                    taken = [*taken, command]
                fix = ", then ".join(f"`{step}`" for step in taken)
                if fix:
                    ledger.update(files, entry, {"Fix": fix})
                ledger.close(
                    files, entry, "resolved", f"Fixed by {fix}" if fix else "It worked later."
                )
                stop_following(files, workspace, entry)


def stop_following(files: Transaction, workspace: Workspace, entry: Entry) -> None:
    """Commands are no longer noted as steps towards this entry's fix."""
    files.also("DELETE FROM failures WHERE agent = ? AND entry = ?", workspace.name, entry.id)


def expired(workspace: Workspace, entry: Entry) -> bool:
    return entry.last_seen < clock.days_ago(workspace.settings(LessonSettings).error_days)


def _ours(entries: Sequence[Entry], project: str) -> list[Entry]:
    return [e for e in entries if "command" in e.fields and e.scope == of_project(project)]


def _stored(workspace: Workspace, command: str) -> str:
    return clip(one_line(workspace.home.redact(command)), 75)


def _inert(line: str) -> str:
    """Unable to close its fence, or to pass for the start, end or count of an entry."""
    line = markdown.escape(line.replace("```", "'''"))
    return line.replace("Recurrence-Count:", "Recurrence-Count")


def _is_variant(worked: str, failed: str) -> bool:
    """The same command with something added, or run by a kindred program such as python3."""
    new, old = worked.split(), failed.split()
    if not (new and old) or (new[0] in _LOOKS - {"cd"} and new[0] != old[0]):
        return False
    kindred = new[0].startswith(old[0]) or new[0].endswith(old[0])
    return (
        (len(old) > 1 and set(old) < set(new))
        or worked.endswith(f" {failed}")
        or (kindred and new[1:] == old[1:])
    )
