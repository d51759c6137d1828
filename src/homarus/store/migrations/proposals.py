"""State 1 had a payload for each kind of proposal. From state 2 on, a proposal is operations."""

import json
import re
import sqlite3
from collections.abc import Callable
from typing import Any

from homarus.errors import HomarusError
from homarus.text import items

Fields = dict[str, Any]


def as_operations(connection: sqlite3.Connection, read: Callable[[str], str]) -> None:
    sql = "SELECT * FROM proposals WHERE kind NOT LIKE 'skill-%'"
    for row in connection.execute(sql).fetchall():
        old, quotes = json.loads(row["payload"]), json.loads(row["evidence"])
        said = quotes[-1] if quotes else ["", row["date"], "review"]
        if row["kind"] == "fact":
            new = _fact(row, old, said, read)
        elif row["kind"] == "stale-fact":
            base = {old["fact_id"]: old["text"]}
            new = _payload([_on(old["fact_id"], "count", said)], base, text=old["text"])
        elif row["kind"] in ("rule", "teaching"):
            new = _payload([_teaching(old, said)], {}, text=old["text"])
        else:
            new = _upkeep(row, old, said)
        update = "UPDATE proposals SET payload = ? WHERE id = ?"
        connection.execute(update, (json.dumps(new, ensure_ascii=False), row["id"]))


def _payload(operations: list[Fields], base: dict[str, str], **more: Any) -> Fields:
    texts = {entry_id: {"text": text} for entry_id, text in base.items()}
    return {"operations": operations, "base": texts, **more}


def _on(entry_id: str, name: str, said: list[str], **more: Any) -> Fields:
    return {"operation": name, "id": entry_id, "evidence": said, **more}


def _conflict(older: tuple[str, str], newer: tuple[str, str], said: list[str]) -> Fields:
    choices = {"older": [_on(newer[0], "retire", said)], "both": []}
    base = dict([older, newer])
    return _payload([_on(older[0], "retire", said)], base, choices=choices)


def _fact(row: sqlite3.Row, old: Fields, said: list[str], read: Callable[[str], str]) -> Fields:
    if old["operation"] == "Add":
        kept = {name: old[name] for name in ("text", "file", "topic", "expires", "inferred_from")}
        return _payload([_on("", "add_fact", said, **kept)], {}, text=old["text"])
    base = {old["fact_id"]: old["old"]}
    if old["operation"] == "Supersede":
        new = {"text": old["text"], "expires": old["expires"]}
        choices = {"older": [], "both": [_on("", "add_fact", said, **new)]}
        rewrite = _on(old["fact_id"], "rewrite", said, **new)
        return _payload([rewrite], base, text=old["text"], choices=choices)
    if rival := re.search(r"conflicts? with “(.*)”\.$", row["summary"]):
        newer = (_fact_id(row["agent"], rival[1], read), rival[1])
        return _conflict((old["fact_id"], old["old"]), newer, said)
    return _payload([_on(old["fact_id"], "retire", said)], base)


def _fact_id(agent: str, text: str, read: Callable[[str], str]) -> str:
    """Empty if it is gone, which makes the proposal stale."""
    for name in ("MEMORY.md", "USER.md", "SOUL.md"):
        try:
            found = items.parse(read(f"agents/{agent}/{name}"))
        except HomarusError:  # a file that cannot be read must not keep the home shut
            continue
        for item in found:
            if item.text == text:
                return item.id("f")
    return ""


def _teaching(old: Fields, said: list[str]) -> Fields:
    scope = old["scope"].partition(":")[::2] if isinstance(old["scope"], str) else old["scope"]
    shared = {"text": old["text"], "scope": scope}
    if "checks" in old:
        shared["checks"] = [check.partition("=")[::2] for check in old["checks"]]
    if old.get("kind", "rule") == "rule":
        return _on("", "add_rule", said, lesson=old.get("lesson", ""), **shared)
    return _on("", "add_lesson", said, label=old["kind"], **shared)


def _upkeep(row: sqlite3.Row, old: Fields, said: list[str]) -> Fields:
    subject, text = old["old"], old["old_text"]
    if row["kind"] == "lesson-conflict":
        return _conflict((subject, text), (old["new"], row["diff"].partition("\n  ")[2]), said)
    if row["kind"] == "lesson-duplicate":
        into = row["summary"].removeprefix('Merge this into "').removesuffix(f'": {text}')
        merge = _on(subject, "merge", said, into=old["into"])
        return _payload([merge], {subject: text, old["into"]: into})
    operations = [_on(subject, "archive" if row["kind"] == "lesson-stale" else "retire", said)]
    if row["kind"] == "rule-demote":
        operations.append(_on("", "add_lesson", said, text=text, label="best_practice"))
    return _payload(operations, {subject: text})
