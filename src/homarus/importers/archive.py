"""The whole home as one ZIP, without keys, and back."""

import json
import os
import re
import shutil
import sqlite3
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from homarus.errors import HomarusError
from homarus.importers.found import Report
from homarus.importers.tree import TreeFile
from homarus.language import say
from homarus.store import disk, folders, migrations
from homarus.store.disk import read_bytes
from homarus.store.history import History
from homarus.store.home import TEMPLATES, Home
from homarus.store.transaction import redacted_copy
from homarus.text.secrets import REDACTED, SHORTEST_SECRET

MANIFEST = "homarus-archive.json"
"""Holds the rows of `state.sqlite`, which cannot be copied as a file while it is in use."""
VERSION = 1

# Of git, only the history: its hooks and settings could run programs on the other machine.
_ARCHIVED = re.compile(
    r"(?!.*/(\.env[^/]*|[^/]*\.partial)$)(config\.toml|(agents|global|shared-context|removed)/.+"
    r"|\.git/(HEAD|index|packed-refs|refs/.+|objects/(?!info/).+))"
)
_LOOSE = ("config.toml", ".git/HEAD", ".git/index", ".git/packed-refs")
_LOCAL_TABLES = ("stamps", "sqlite_sequence")
_KEY_IN_SETTINGS = re.compile(
    rb"""((?i:key|token|secret|passw(?:or)?d|auth(?:orization)?|cookie)["']? *= *["'])"""
    rb"""(?![A-Z_]+["'])[^"'$\n]+(?=["'])"""
)
"""One typed straight into an MCP server's `env` or `headers`, and not named as a variable."""
_LONGEST_LINE = 2**24
_PROSE = (".md", ".txt", ".toml")


def write(home: Home, target: Path) -> int:
    """Returns the number of files. The target appears whole or not at all."""
    if any(map(target.resolve().is_relative_to, (home.root, *folders.linked(home.root)))):
        raise HomarusError("{} is inside the home. Write the archive somewhere else.", target)
    partial = target.with_name(f".{target.name}.partial")
    redact = home.redact
    keys = [key.encode() for key in home.config.all_secrets() if len(key) >= SHORTEST_SECRET]

    def as_hex(blob: bytes) -> dict[str, str]:
        return {"hex": redacted_copy(blob, redact).hex()}

    try:
        partial.touch(0o600)
        with (
            disk.lock(home.lock_path("write")),
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            home.commit_hand_edits()
            archive.writestr(MANIFEST, json.dumps(_state_of(home), default=as_hex))
            names = list(_archived(home))
            for name in names:
                path = home.root / name
                member = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
                member.compress_type = zipfile.ZIP_DEFLATED
                with path.open("rb") as source, archive.open(member, "w") as copy:
                    if path.suffix in _PROSE:
                        data = source.read()
                        if name == "config.toml":
                            data = _KEY_IN_SETTINGS.sub(rb"\1" + REDACTED.encode(), data)
                        copy.write(redacted_copy(data, redact))
                        continue
                    while line := source.readline(_LONGEST_LINE):
                        for key in () if name.startswith(".git/") else keys:
                            line = line.replace(key, REDACTED.encode())
                        copy.write(line)
        partial.replace(target)
    except FileNotFoundError:
        raise HomarusError("Cannot write {}: its folder does not exist.", target) from None
    finally:
        partial.unlink(missing_ok=True)
    return len(names)


def is_archive(entries: Sequence[TreeFile]) -> bool:
    return any(entry.path.parts[1:] == (MANIFEST,) for entry in entries)


def is_unused(home: Home) -> bool:
    """Nothing has happened in it but its own creation, so a restore would lose nothing."""
    changes = list(islice(History(home.root).changes(), 3))
    sql = "SELECT 1 FROM jobs WHERE id LIKE 'j-%' UNION SELECT 1 FROM chats"
    has_jobs_or_chats = home.state.run(sql).fetchone()
    return not (len(changes) > 2 or has_jobs_or_chats or any(home.root.glob("agents/*/sessions/*")))


def mergeable(entries: Sequence[TreeFile]) -> list[TreeFile]:
    """The wiki is left out: it is compiled again from the facts."""
    kept = re.compile(r"agents/[^/]+/(?!wiki/)|global/|shared-context/")
    return [entry for entry in entries if kept.match("/".join(entry.path.parts[1:]))]


def restore(home: Home, entries: Sequence[TreeFile], staging: Path | None, report: Report) -> None:
    """Make an unused home equal to the archived one, history included. No staging: a dry run."""
    members = {PurePosixPath(*entry.path.parts[1:]).as_posix(): entry for entry in entries}
    with members[MANIFEST].open() as file:
        manifest = disk.parse_record(file.read()) or {}
    statements = _statements(manifest, lambda name: members[name].text() if name in members else "")
    members = {name: entry for name, entry in members.items() if _ARCHIVED.fullmatch(name)}
    report.restored = True
    report.files = [name for name in members if not name.startswith(".git/")]
    report.conversations = sum("/sessions/" in name for name in members)
    configured = read_bytes(home.config.path) != (TEMPLATES / "config.toml").read_bytes()
    if configured and "config.toml" in members:
        members["config.restored.toml"] = members.pop("config.toml")
        report.remarks.append(
            say("Your config.toml was kept; the archive's is config.restored.toml.")
        )
    report.remarks.append(say("An archive holds no keys. Put yours into the home's .env."))
    if staging is None:
        return
    for number, entry in enumerate(members.values()):
        (staging / str(number)).touch(0o700 if entry.executable else 0o600)
        with entry.open() as source, (staging / str(number)).open("wb") as copy:
            shutil.copyfileobj(source, copy)
        os.utime(staging / str(number), (entry.modified, entry.modified))
    with home.transaction("") as change:
        if not is_unused(home):
            raise HomarusError("{} was changed during the restore. Try again.", home.root)
        for path in home.root.glob("agents/*/*.md"):
            if path.relative_to(home.root).as_posix() not in members:
                change.move(path, staging / f"stock-{path.name}")
        # Objects before the references to them, for whoever reads the history meanwhile.
        for number, name in sorted(enumerate(members), key=lambda m: "/objects/" not in m[1]):
            change.move(staging / str(number), home.root / name)
        for sql, parameters in statements:
            change.also(sql, *parameters)
    home.commit_hand_edits()


def _archived(home: Home) -> Iterator[str]:
    yield from (name for name in _LOOSE if (home.root / name).is_file())
    for name, entry in folders.walk(home.root, (*folders.TOPS, ".git/refs", ".git/objects")):
        # A linked note is part of the memory. A link to any other file could lead to a key.
        wanted = entry.is_file(follow_symlinks=name.endswith(".md"))
        if wanted and _ARCHIVED.fullmatch(name):
            yield name


def _columns(connection: sqlite3.Connection) -> dict[str, set[str]]:
    columns: dict[str, set[str]] = {}
    sql = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    for table, column in connection.execute(f"{sql} WHERE t.type = 'table'"):
        if table not in _LOCAL_TABLES:
            columns.setdefault(table, set()).add(column)
    return columns


def _tables(connection: sqlite3.Connection) -> dict[str, list[dict[str, Any]]]:
    return {
        table: [dict(row) for row in connection.execute(f'SELECT * FROM "{table}"')]
        for table in _columns(connection)
    }


def _state_of(home: Home) -> dict[str, Any]:
    with home.state.atomic() as connection:
        tables = home.redact.everywhere(_tables(connection))
    return {"version": VERSION, "state": migrations.LATEST, "tables": tables}


def _statements(
    manifest: dict[str, Any], read: migrations.ReadFile
) -> list[tuple[str, tuple[object, ...]]]:
    """What makes the state equal to the archived one.

    That is first built and migrated in memory, because a restore must not fail once it has begun.
    """
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as trial:
        trial.row_factory = sqlite3.Row
        try:
            if manifest["version"] > VERSION or manifest.get("state", 1) > migrations.LATEST:
                raise KeyError("version")
            migrations.upgrade(trial, read, to=manifest.get("state", 1))
            columns = _columns(trial)
            for table, rows in manifest["tables"].items():
                for row in rows:
                    trial.execute(
                        *_insertion(table, {n: row[n] for n in columns[table] if n in row})
                    )
            migrations.upgrade(trial, read)
        except (KeyError, TypeError, ValueError, AttributeError, sqlite3.Error):
            raise HomarusError(
                "The archive is damaged or was written by a newer Homarus. "
                "Upgrade Homarus to open it."
            ) from None
        statements: list[tuple[str, tuple[object, ...]]] = [("DELETE FROM stamps", ())]
        for table, rows in _tables(trial).items():
            statements.append((f'DELETE FROM "{table}"', ()))
            statements += [_insertion(table, row) for row in rows]
    return statements


def _insertion(table: str, row: dict[str, Any]) -> tuple[str, tuple[object, ...]]:
    """Bytes go into the statement itself, since the journal that holds it is JSON."""
    row = {name: {"hex": v.hex()} if isinstance(v, bytes) else v for name, v in row.items()}
    marks = (
        f"x'{bytes.fromhex(value['hex']).hex()}'" if isinstance(value, dict) else "?"
        for value in row.values()
    )
    names = ", ".join(f'"{name}"' for name in row)
    sql = f'INSERT INTO "{table}" ({names}) VALUES ({", ".join(marks)})'
    return sql, tuple(value for value in row.values() if not isinstance(value, dict))
