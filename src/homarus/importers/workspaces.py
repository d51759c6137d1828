"""Merging another agent's files into this workspace. Lines are added; none is changed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from homarus.errors import HomarusError
from homarus.importers import records
from homarus.importers.found import Report, text_of, time_of
from homarus.importers.layout import Placed
from homarus.importers.tree import TreeFile
from homarus.language import say
from homarus.lessons import ledger
from homarus.memory import facts
from homarus.memory.facts import UNFILED
from homarus.skills import bundle
from homarus.store import evidence
from homarus.store.evidence import Evidence, TrailStep
from homarus.store.forgotten import Forgotten
from homarus.store.home import CARDS, TEMPLATES, Workspace
from homarus.store.transaction import Transaction, redacted_copy
from homarus.text import items, markdown
from homarus.text.markdown import fenced_lines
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
IsGone = Callable[[str], bool]
"""Whether a text was forgotten."""
DEEPEST = 6
_LIST_MARK = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
_TEMPLATE_PROSE = re.compile(
    r"(?i)(?=.*(?:(?<![a-z])(?:your?|this|here|add|fill|update)|[你您此]|这里|更新|填写))"
    r"[*_][^*_]+[*_]$|.*(?:this file|此文件|本文件|to help personalize|building a dossier"
    r"|add project-specific instructions)"
)
_DOCS_LINK = re.compile(r"\[[^\[\]]*\]\(/[^()]*\)")
_OBSERVED = re.compile(r"<!-- observed: (\d{4}-\d\d-\d\d)(?: \| status: (\w+))?")
_DREAMING = re.compile(r"<!-- openclaw:dreaming:\w+:(start|end) -->")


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
                    self._merge(one.target, one.entry.text(), merged_ledger)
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
        text = tasks(text) if str(target) == "HEARTBEAT.md" else text
        self._merge(
            target, without_generated(text), merged_cards if target.match(CARDS) else merged_text
        )

    def _merge(
        self, target: PurePosixPath, text: str, merge: Callable[[str, str, IsGone], str]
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
        text = without_forgotten(text, self._forgotten.__contains__)
        for item, day in statements(text, has_todos=has_todos):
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
            self._save(path, with_sections(self.files.read(path), sections))
            evidence.record(self.files, root, *steps)

    def _summaries(self, entry: TreeFile) -> None:
        """nanobot's summaries of cleared chats become lines of the daily log."""
        days: dict[str, list[str]] = {}
        for place, record in records.read(entry):
            record = record if isinstance(record, dict) else {}
            day = time_of(record.get("timestamp") or record.get("time"))[:10]
            summary = record.get("content") or record.get("summary") or ""
            if not day or not isinstance(summary, str):
                self.report.skip(f"{entry.path} {place}", say("it is not a dated summary"))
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
            cause = say("it is over {:,} files or {} MiB", bundle.MAX_FILES, bundle.MAX_BYTES >> 20)
            self.report.skip(say("the skill {}", name), cause)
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


class Claim(NamedTuple):
    item: items.Item
    day: str
    """When the source says that it was observed, if it does."""


def statements(text: str, *, has_todos: bool) -> list[Claim]:
    """The facts of a `MEMORY.md` or `USER.md`, without what is left of its template.

    Without `has_todos`, an empty checkbox is an option that was not chosen.
    """
    if re.search(r"^§ *$", text, re.MULTILINE):  # Hermes: an entry may span lines
        entries = re.split(r"^§ *$", text, flags=re.MULTILINE)
        text = "\n".join(f"- {' '.join(entry.split())}" for entry in entries)
    lines, found = text.split("\n"), []
    headings = [heading for heading, block in _blocks(text) for _ in block.split("\n")]
    filled = {item.start for item in items.parse(text, foreign=True)}
    for item in items.parse(text):
        line, heading = lines[item.start], headings[item.start]
        above = "\n".join(lines[max(item.start - 2, 0) : item.start]).rstrip().rpartition("\n")[2]
        observed = _OBSERVED.match(above.lstrip())
        is_filled = item.start in filled or (has_todos and "[ ]" in line)
        superseded = observed and observed[2] == "superseded"
        if superseded or not is_filled or (not item.meta and _is_template(line, item)):
            continue
        words = re.sub(r" ?\[score=[^\[\]]*\]$", "", item.text)
        heading = "" if heading.startswith("Promoted From Short-Term") else heading
        item = item._replace(text=words, heading=markdown.unescape(items.for_prompt(heading)))
        found.append(Claim(item, observed[1] if observed else ""))
    return _told_apart(found)


def _told_apart(found: list[Claim]) -> list[Claim]:
    """The same words under "Alice" and under "Bob" are two facts, so each takes its heading."""
    places = {(item.heading, wording(item.text)) for item, _ in found if item.heading}
    counts = Counter(words for _, words in places)
    return [
        Claim(item._replace(text=f"{item.heading}: {item.text}"), day)
        if item.heading and not item.meta and counts[wording(item.text)] > 1
        else Claim(item, day)
        for item, day in found
    ]


def _is_template(line: str, item: items.Item) -> bool:
    if _DOCS_LINK.fullmatch(item.text):
        return True
    return not _LIST_MARK.match(line) and bool(_TEMPLATE_PROSE.match(item.text[:300]))


def merged_text(ours: str, theirs: str, is_gone: IsGone) -> str:
    """`ours` with the lines and fenced blocks that it lacks, each under its own heading."""
    blocks = list(_blocks(without_forgotten(theirs, is_gone)))
    if not any(wording(items.for_prompt(block)) for _, block in blocks if block[:1] != "#"):
        return ours
    if not ours.strip():
        return "\n".join(block for _, block in blocks).strip("\n") + "\n"
    placed = {(wording(heading), _key(path)) for heading, path in _nested(_blocks(ours))}
    known = {key for _, key in placed}
    counts = Counter(key for _, key in {(h, _key(path)) for h, path in _nested(blocks) if h})
    sections: dict[str, list[str]] = {}
    last: tuple[str, ...] = ()
    for heading, path in _nested(blocks):
        section, block, key = sections.setdefault(heading, []), path[-1], _key(path)
        # Words that stand under several headings mean something else under each.
        is_known = (
            (wording(heading), key) in placed if heading and counts[key] > 1 else key in known
        )
        if not block.strip():
            if section and section[-1]:
                section.append("")
        elif re.match(r"#{1,6} ", block):
            last = ()
        elif key[-1] and not is_known:
            section += [line for n, line in enumerate(path, 1) if path[:n] != last[:n]]
            last = path
        elif not key[-1] and block[0] == "|" and section and section[-1][:1] == "|":
            section.append(block)  # the line under a table's header
    lines = {h: "\n".join(new).rstrip().split("\n") for h, new in sections.items() if new}
    return with_sections(ours, lines)


def merged_cards(ours: str, theirs: str, is_gone: IsGone) -> str:
    """By their IDs, as the cards of two entries may have the same words."""
    known = {card.get("id") for card in items.parse(ours)}
    new = (c for c in items.parse(theirs) if c.get("id") not in known and c.get("entry"))
    lines = [items.render(card.text, card.meta) for card in new if not is_gone(card.get("entry"))]
    return items.add(ours or "# Cards\n", lines) if lines else ours


def with_sections(document: str, sections: dict[str, list[str]]) -> str:
    """Add lines under their headings. New headings are appended at once, however many."""
    present = {wording(heading) for heading, _ in _blocks(document)} | {""}
    appended = []
    for heading, lines in sections.items():
        if wording(heading) in present:
            document = facts.added(document, lines, heading)
        else:
            appended.append(items.add("", lines, heading))
    return "\n".join([document.rstrip("\n") + "\n", *appended]) if appended else document


def without_forgotten(text: str, is_gone: IsGone) -> str:
    """What was under a forgotten heading or item goes too, or it would pass for another's."""
    kept, gone_level = [], 0
    for _, path in _nested(_blocks(text)):
        gone = any(is_gone(block.partition("<!-- id:")[0]) for block in path)
        heading = re.match(r"(#{1,6}) ", path[-1])
        if heading and (not gone_level or len(heading[1]) <= gone_level):
            gone_level = len(heading[1]) if gone else 0
        if not (gone or gone_level):
            kept.append(path[-1])
    return "\n".join(kept)


def without_generated(text: str) -> str:
    """Without the blocks in which OpenClaw repeats old notes."""
    parts = _DREAMING.split(text)
    marks = ["end", *parts[1::2]]
    return "".join(part for mark, part in zip(marks, parts[::2], strict=True) if mark == "end")


def tasks(text: str) -> str:
    """What a `HEARTBEAT.md` asks for. A template asks for nothing, and must cost no model call."""
    if active := re.search(r"^## Active Tasks *$", text, re.MULTILINE):
        text = re.split(r"\n## ", text[active.end() :])[0]
    kept = []
    for _, block in _blocks(items.for_prompt(text)):
        is_fenced = markdown.opening_mark(block.partition("\n")[0])
        only_comments = is_fenced and not re.search(r"(?m)^[^#`~\n]", block)
        if not only_comments and not _DOCS_LINK.fullmatch(_LIST_MARK.sub("", block, 1)):
            kept.append(block)
    return "\n".join(kept)


def merged_ledger(ours: str, theirs: str, is_gone: IsGone) -> str:
    """An ID alone does not identify an entry: every ledger counts from 001 each day."""
    known = {(entry.id, wording(entry.summary)) for entry in ledger.parse(ours)}
    entries = ledger.parse(theirs)
    new = [e for e in entries if (e.id, wording(e.summary)) not in known and not is_gone(e.summary)]
    if not entries:  # kept in some other layout
        return merged_text(ours, theirs, is_gone)
    if not ours.strip() and new == entries:
        return theirs
    if not new:
        return ours
    return "\n\n".join([ours.strip() or "# Learnings", *(e.text.strip() for e in new)]) + "\n"


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each line, or whole fenced block, with the headings above it. A title is no heading."""
    lines = text.split("\n")
    fenced = fenced_lines(lines)
    above: dict[int, str] = {}
    start, titled = 0, False
    while start < len(lines):
        end = start + 1
        while start in fenced and end in fenced:
            end += 1
        if found := re.match(r" {0,3}(#{1,6})[ \t]+(.*)", lines[start]):
            level = len(found[1])
            above = {outer: name for outer, name in above.items() if outer < level}
            if level > 1 or titled:
                above[level] = found[2].strip()
            titled = True
        yield ": ".join(above.values()), "\n".join(lines[start:end])
        start = end


def _nested(blocks: Iterable[tuple[str, str]]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each block after the lines that it is indented under, without which it says too little."""
    parents: list[str] = []
    for heading, block in blocks:
        if block.strip():
            parents = [line for line in parents if _indent(line) < _indent(block)][:DEEPEST]
        yield heading, (*parents, block)
        if _LIST_MARK.match(block):
            parents.append(block)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _key(path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(wording(items.for_prompt(block)) for block in path)
