"""Domains: a file of rules that is loaded when the message is about its subject."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from homarus.lessons import rules
from homarus.store.cache import read_parsed
from homarus.store.home import Workspace
from homarus.store.scope import Scope, named_scopes
from homarus.store.transaction import Transaction
from homarus.text.markdown import fields, front_matter
from homarus.text.strings import contains, fold, one_line, slug
from homarus.text.terms import is_character, terms

LEAST_COSINE = 0.4
LEAST_SHARED_TERMS = 2
LONGEST_MESSAGE = 8000


class Domain(NamedTuple):
    description: str
    triggers: tuple[str, ...]


def set_fields(
    files: Transaction,
    workspace: Workspace,
    scope: Scope,
    description: str | None,
    triggers: str | None,
) -> Domain:
    """Set what is given, and return the domain as it then is."""
    path = rules.ensure_file(files, workspace, scope)
    files.write(path, _with_fields(files.read(path), description, triggers))
    return _parse(files.read(path))


def add_triggers(
    files: Transaction, workspace: Workspace, scope: Scope, triggers: Sequence[str]
) -> None:
    """A rule about titles joins the domain of articles, and a request for a title must load it."""
    path = rules.ensure_file(files, workspace, scope)
    document = files.read(path)
    old = _parse(document)
    words = (slug(word).replace("-", " ") for word in triggers)
    if new := [word for word in dict.fromkeys(words) if word and word not in old.triggers]:
        # Fields outside a front matter count only while there is none.
        description = None if front_matter(document.split("\n"))[1] else old.description
        files.write(path, _with_fields(document, description, ", ".join([*old.triggers, *new])))


def triggers_of(workspace: Workspace, scope: Scope) -> tuple[str, ...]:
    return read_parsed(rules.path_of(workspace, scope), _parse).triggers


def matching(
    workspace: Workspace, message: str, others: set[Scope], *, semantic: bool
) -> list[Scope]:
    """The domains that the message is about. `others` may hold some that have no file yet."""
    scopes = sorted(
        {*named_scopes(workspace, "domain"), *(s for s in others if s.kind == "domain")}
    )
    if not scopes:
        return []
    asked = _read(message)[1]
    domains = {scope: read_parsed(rules.path_of(workspace, scope), _parse) for scope in scopes}
    found = set()
    for scope, domain in domains.items():
        shared = sum(not is_character(term) for term in asked & set(terms(domain.description)))
        triggers = (scope.name.replace("-", " "), *domain.triggers)
        if shared >= LEAST_SHARED_TERMS or any(is_named(word, message) for word in triggers):
            found.add(scope)
    unmatched = [scope for scope in scopes if scope not in found]
    if semantic and unmatched:
        from homarus.recall.shortlist import similar

        subjects = [domains[scope].description or scope.name for scope in unmatched]
        matches = similar(workspace, message, subjects, 2)
        found |= {unmatched[m.index] for m in matches if (m.cosine or 0) >= LEAST_COSINE}
    return sorted(found)


def is_named(trigger: str, message: str) -> bool:
    folded, asked = _read(message)
    words = set(terms(trigger)) if trigger.isascii() else set()
    return contains(folded, trigger) or (bool(words) and words <= asked)


@lru_cache(maxsize=8)
def _read(message: str) -> tuple[str, set[str]]:
    return fold(message[:LONGEST_MESSAGE]), set(terms(message[:LONGEST_MESSAGE]))


def _with_fields(document: str, description: str | None, triggers: str | None) -> str:
    lines = document.split("\n")
    front, start = front_matter(lines)
    for key, value in (("description", description), ("triggers", triggers)):
        if value is not None:
            quoted = one_line(value).replace("'", "''")
            others = re.sub(rf"(?mi)^{key}[ \t]*[:：].*\n(?:[ \t-].*\n)*", "", front)
            front = f"{others}{key}: '{quoted}'\n"
    body = "\n".join(lines[start:])
    return f"---\n{front}---\n{body}" if front else body


def _parse(document: str) -> Domain:
    """Two plain fields, read without a YAML library, which would cost a hook its time."""
    front, start = front_matter(document.split("\n"))
    plain = re.findall(f"(?m)^(?:[-*] )?({rules.DOMAIN_FIELD}.*)", document.replace("**", ""))
    given = dict(reversed(fields(front if start else "\n".join(plain))))
    description, triggers = given.get("description", ""), given.get("triggers", "")
    words = (word.strip(" \t\r-[]'\"") for word in re.split(r"[,，、;\n]", triggers))
    return Domain(
        one_line(description).strip("'\">| ").replace("''", "'"), tuple(filter(None, words))
    )
