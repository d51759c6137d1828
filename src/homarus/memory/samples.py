"""Style samples: pieces that the owner rewrote or approved, as files in `samples/DOMAIN/`.

A file that the owner puts there is a sample too.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from homarus.errors import EXPECTED
from homarus.store import clock
from homarus.store.cache import read_parsed
from homarus.store.evidence import Evidence
from homarus.store.folders import originals
from homarus.store.home import SAMPLES, Workspace
from homarus.store.scope import Scope
from homarus.store.transaction import Transaction
from homarus.text.markdown import fields, front_matter
from homarus.text.strings import clip, digest, ends, one_line, slug, tokens, wording

LONGEST_TOKENS = 8000
SHORTEST_SHOWN = 150
"""In tokens. A second sample is sent only if this much of it, or all of it, fits."""
MOST_SHOWN = 2
How = Literal["rewritten", "approved"]


class Sample(NamedTuple):
    path: Path
    scope: Scope
    text: str
    date: str
    how: str
    """Empty for a file of the owner's."""

    @property
    def name(self) -> str:
        return f"{SAMPLES}/{self.path.parent.name}/{self.path.name}"

    @property
    def title(self) -> str:
        return title_of(self.text)


def title_of(text: str) -> str:
    return clip(one_line(text.partition("\n")[0].strip("#* ")), 20)


def domains_of(workspace: Workspace) -> set[Scope]:
    names = (slug(folder.name) for folder in (workspace.root / SAMPLES).glob("*/"))
    return {Scope("domain", name) for name in names if name}


def all_samples(workspace: Workspace, scopes: Collection[Scope]) -> list[Sample]:
    """The owner's own writing before what they only approved, and the newest first."""
    found = []
    for path in originals(workspace.root / SAMPLES, "*/*"):
        scope = Scope("domain", slug(path.parent.name))
        is_text = path.suffix.lower() in (".md", ".txt") and not path.is_symlink()
        if is_text and scope.name and scope in scopes:
            with suppress(*EXPECTED):  # a file that is no text is no sample
                text, about = read_parsed(path, _parse)
                date = about.get("date") or clock.at(path.stat().st_mtime).isoformat()
                found += [Sample(path, scope, text, date, about.get("sample", ""))] if text else []
    return sorted(found, key=lambda one: (one.how != "approved", one.date), reverse=True)


def store(
    files: Transaction,
    workspace: Workspace,
    scope: Scope,
    text: str,
    how: How,
    said: Evidence,
    draft: str,
) -> bool:
    """It replaces an earlier sample of the same `draft`. False if this very text is one already."""
    known = all_samples(workspace, [scope])
    if any(wording(sample.text) == wording(text) for sample in known):
        return False
    folder = known[0].path.parent if known else workspace.root / SAMPLES / scope.name
    about = f"---\nsample: {how}\ndate: {said.date}\n---\n\n"
    files.write(folder / f"{digest(draft)[:8]}.md", f"{about}{ends(text, LONGEST_TOKENS)}\n")
    files.turns += filter(None, [said.turn])
    return True


def shown(samples: list[Sample], room: int) -> list[str]:
    """The best within so many tokens. Of a long one, how it opens and how it ends."""
    texts: list[str] = []
    for sample in samples[:MOST_SHOWN]:
        if room >= min(tokens(sample.text), SHORTEST_SHOWN):
            texts.append(ends(sample.text, room))
            room -= tokens(texts[-1])
    return texts


def _parse(document: str) -> tuple[str, dict[str, str]]:
    lines = document.split("\n")
    front, start = front_matter(lines)
    return "\n".join(lines[start:]).strip(), dict(fields(front))
