"""Writing another agent's files into this workspace, within the import's transaction."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from homarus.errors import HomarusError
from homarus.importers import merger, records
from homarus.importers.found import Report, text_of, time_of
from homarus.importers.layout import Placed
from homarus.importers.tree import TreeFile
from homarus.language import say
from homarus.memory.facts import UNFILED
from homarus.skills import bundle
from homarus.store import evidence
from homarus.store.evidence import Evidence, TrailStep
from homarus.store.forgotten import Forgotten
from homarus.store.home import TEMPLATES, Workspace
from homarus.store.transaction import Transaction, redacted_copy
from homarus.text import items, markdown
from homarus.text.secrets import REDACTED, Redactor
from homarus.text.strings import wording

MOST_CREDENTIAL_BYTES = 2**20
_CREDENTIAL = re.compile(
    r"""(?i)(?:key|token|secret|pass(?:w(?:or)?d)?|access|refresh)"""
    r"""["']? *[:=] *["']?([^\s"',]{8,500})"""
)
_SKILL_CREDENTIAL = re.compile(
    rb"""(?i)((?:api[-_]?key|secret|passw(?:or)?d)["']? *[:=] *["'])(?![$<{]|your)[^\s"'\\]+"""
)
_INDEX_LINE = r"\[[^\]]*\]\([^):]*\.md\)(?:$| *[-—–:：])"
"""It points to a note, which is imported by itself."""
_SETTINGS_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".txt")


def secrets_in(placed: Sequence[Placed]) -> list[str]:
    """The source's own keys, so that they are struck out wherever they were pasted."""
    entries = (p.entry for p in placed if p.role == "credentials")
    texts = (e.read().decode(errors="replace") for e in entries if e.size < MOST_CREDENTIAL_BYTES)
    values = (value for text in texts for value in _CREDENTIAL.findall(text))
    # A variable's name, a word or a number would be struck out of ordinary text too.
    return [value for value in values if not re.fullmatch(r"[A-Z_${}]+|[a-z]{,14}|\d+", value)]


class Writer:
    def __init__(
        self, files: Transaction, workspace: Workspace, secrets: Sequence[str], report: Report
    ) -> None:
        self.files, self.workspace, self.secrets, self.report = files, workspace, secrets, report
        self.redact = Redactor(secrets)
        self._forgotten = Forgotten(workspace.state)

    def write(self, placed: Sequence[Placed], undated: Callable[[TreeFile], str]) -> None:
        skills: dict[str, list[Placed]] = {}
        for one in placed:
            try:
                if one.role == "skill":
                    skills.setdefault(one.target.parts[1], []).append(one)
                elif one.role == "facts":
                    self._facts(one, undated(one.entry))
                elif one.role == "ledger":
                    self._merge(one.target, one.entry.text(), merger.merged_ledger)
                elif one.role == "summaries":
                    self._summaries(one.entry)
                elif one.role == "text":
                    self.text(one.target, one.entry.text())
            except HomarusError as error:
                if len(placed) == 1:
                    raise
                self.report.skip(one.entry.path, error)
        for name, members in skills.items():
            self._skill(name, members)

    def text(self, target: PurePosixPath, text: str) -> None:
        text = merger.tasks(text) if str(target) == "HEARTBEAT.md" else text
        self._merge(target, merger.without_generated(text), merger.merged_text)

    def _merge(
        self, target: PurePosixPath, text: str, merge: Callable[[str, str, merger.IsGone], str]
    ) -> None:
        in_home = target.parts[0] in ("shared-context", "global")
        path = (self.workspace.home.root if in_home else self.workspace.root) / target
        if not path.exists() and self._names_forgotten(target):
            return
        ours = self.files.read(path)
        # The stock name is nobody's choice, and an agent cannot have two.
        stock = str(target) == "IDENTITY.md" and ours == (TEMPLATES / target).read_text("utf-8")
        replaces = stock and any("name" in i.text.lower() for i in items.parse(text, foreign=True))
        merged = merge("" if replaces else ours, self.redact(text), self._forgotten.__contains__)
        self._save(path, merged or ours)

    def _names_forgotten(self, target: PurePosixPath) -> bool:
        """`forget` renames a note that is named after what it erases."""
        if target.parts[0] != "memory" or target.stem.replace("-", "").isdigit():
            return False
        names = [name for name in target.with_suffix("").parts[1:] if name != "imported"]
        words = (word for name in names for word in re.findall(r"[^\W_]+", name))
        return any(name in self._forgotten for name in (*names, *words))

    def _save(self, path: Path, text: str) -> None:
        if text != self.files.read(path):
            self.files.write(path, text)
            self._list(path)

    def _list(self, path: Path) -> None:
        root = self.workspace.root if path.is_relative_to(self.workspace.root) else path.parents[1]
        self.report.files.append(path.relative_to(root).as_posix())

    def _facts(self, placed: Placed, undated: str) -> None:
        """Each becomes a fact with a date and a source. One that changed here stays as it is."""
        root, path = self.workspace.root, self.workspace.root / placed.target
        present = items.parse(self.files.read(root / "MEMORY.md"))
        present += items.parse(self.files.read(root / "USER.md"))
        ids = {item.id("f") for item in present} | evidence.trails(root).keys()
        known = {wording(item.text) for item in present}
        source = "import:" + "/".join(placed.entry.path.parts[-2:])
        sections: dict[str, list[str]] = {}
        steps = []
        text, has_todos = self.redact(placed.entry.text()), placed.target.name == "MEMORY.md"
        text = merger.without_forgotten(text, self._forgotten.__contains__)
        for item, day in merger.statements(text, has_todos=has_todos):
            if item.id("f") in ids or wording(item.text) in known or item.text in self._forgotten:
                continue
            if re.match(_INDEX_LINE, item.text):
                continue
            known.add(wording(item.text))
            time = time_of(item.get("date") or day) or undated
            meta = item.meta or (("id", item.id("f")), ("date", time[:10]), ("source", source))
            heading = item.heading or (UNFILED if placed.target.name == "MEMORY.md" else "")
            sections.setdefault(heading, []).append(items.render(item.text, meta))
            said = Evidence(item.text, time, item.get("source") or source)
            steps.append(TrailStep(item.id("f"), "added", item.text, said))
        if steps:
            self._save(path, merger.with_sections(self.files.read(path), sections))
            evidence.record(self.files, root, *steps)

    def _summaries(self, entry: TreeFile) -> None:
        """nanobot's summaries of cleared chats become lines of the daily log."""
        days: dict[str, list[str]] = {}
        for place, record in records.read(entry):
            record = record if isinstance(record, dict) else {}
            day = time_of(record.get("timestamp") or record.get("time"))[:10]
            summary = record.get("content") or record.get("summary") or ""
            if not day or not isinstance(summary, str):
                self.report.skip(f"{entry.path} {place}", "it is not a dated summary")
                continue
            for line in text_of(summary).split("\n"):
                if "[skip]" not in line and wording(line) not in ("", "nothing"):
                    line = re.sub(r"^\W*\[(permanent|durable|ephemeral|correction)\]|^- ", "", line)
                    days.setdefault(day, [f"# {day}", ""]).append(
                        f"- {markdown.escape(line.strip())}"
                    )
        for day, lines in days.items():
            self.text(PurePosixPath("memory", f"{day}.md"), "\n".join(lines))

    def _skill(self, name: str, members: Sequence[Placed]) -> None:
        root = self.workspace.root / "skills" / name
        if len(members) > bundle.MAX_FILES or sum(m.entry.size for m in members) > bundle.MAX_BYTES:
            limits = f"{bundle.MAX_FILES:,} files or {bundle.MAX_BYTES >> 20} MiB"
            self.report.skip(f"the skill {name}", f"it is over {limits}")
            return
        contents = {
            "/".join(m.target.parts[2:]): bundle.BundledFile(
                self._without_keys(m.entry), m.entry.executable
            )
            for m in members
        }
        if not root.exists():
            bundle.write(self.files, root, contents)
            self._list(root)
            return
        main = root / bundle.main_file(contents)
        if not main.is_file() or main.read_bytes() != contents[main.name].data:
            self.report.remarks.append(
                say("The skill {} is here already, and was kept as it is.", name)
            )

    def _without_keys(self, entry: TreeFile) -> bytes:
        """Code is not searched for what looks like a key: `token = read()` does."""
        data = entry.read()
        if entry.path.suffix.lower() in _SETTINGS_SUFFIXES:
            data = _SKILL_CREDENTIAL.sub(rb"\1" + REDACTED.encode(), data)
            return redacted_copy(data, self.redact)
        for secret in self.secrets:
            data = data.replace(secret.encode(), REDACTED.encode())
        return data
