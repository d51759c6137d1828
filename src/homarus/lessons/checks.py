"""Checks: data from a closed set, which say whether a reply or a tool call breaks a rule."""

import re
from typing import NamedTuple

from homarus.errors import HomarusError
from homarus.lessons import prose
from homarus.lessons.languages import CODES, LANGUAGES, is_written_in
from homarus.lessons.prose import Prose
from homarus.store.text import clip

MAX_VALUE_CHARACTERS = 500
PATTERN_SECONDS = 0.05

REPLY_KINDS = {
    "forbid": 'Never write "{}".',
    "require": 'Include "{}" in every reply.',
    "max-words": "Use at most {} words.",
    "max-chars": "Use at most {} characters.",
    "language": "Reply in {}.",
    "no-emoji": "Use no emoji.",
    "no-lists": "Use no lists.",
    "no-tables": "Use no tables.",
    "no-headings": "Use no headings.",
    "pattern": "Write nothing that matches /{}/.",
    "judged": "Follow the rule.",
}
TOOL_KINDS = {
    "forbid-command": "Never run `{}`.",
    "forbid-path": "Never open or change {}.",
    "forbid-edit": "Never change {}.",
    "run-after-edit": "Run `{}` after editing files.",
}
KINDS = REPLY_KINDS | TOOL_KINDS
"""Each kind, with the sentence that says what it demands."""

REPAIRS = {
    "no-emoji": prose.without_emoji,
    "no-lists": prose.without_list_marks,
    "no-headings": prose.without_heading_marks,
}
_MARKS = {
    "no-lists": (prose.LIST_MARK, "has a list"),
    "no-tables": (prose.TABLE_RULER, "has a table"),
    "no-headings": (prose.HEADING_MARK, "has a heading"),
}


class Check(NamedTuple):
    kind: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.kind}={self.value}" if self.value else self.kind

    @property
    def on_replies(self) -> bool:
        return self.kind in REPLY_KINDS

    @property
    def demand(self) -> str:
        value = LANGUAGES[self.value].name if self.kind == "language" else self.value
        return KINDS[self.kind].format(value)


def parse(written: str) -> Check:
    """`KIND` or `KIND=VALUE`. Refuses, by name, one that could not be applied."""
    kind, _, value = written.partition("=")
    kind = kind.strip().lower().replace("_", "-")
    value = value if kind == "pattern" else value.strip()
    if kind not in KINDS:
        raise HomarusError(f"There is no check named {kind!r}. Use one of: {', '.join(KINDS)}.")
    if bool(value) != ("{}" in KINDS[kind]):
        fix = f"takes no value. Write {kind}" if value else f"needs a value. Write {kind}=VALUE"
        raise HomarusError(f"The check {kind} {fix}.")
    if len(value) > MAX_VALUE_CHARACTERS:
        raise HomarusError(f"The value of {kind} is over {MAX_VALUE_CHARACTERS} characters long.")
    if kind.startswith("max-"):
        if not re.fullmatch(r"[0-9]{1,9}", value) or not int(value):
            raise HomarusError(f"The check {kind} needs a whole number above 0, not {value!r}.")
        value = str(int(value))
    if kind == "language":
        value = CODES.get(value.lower()) or re.split("[-_]", value.lower())[0]
        if value not in LANGUAGES:
            known = ", ".join(LANGUAGES)
            raise HomarusError(f"The check language does not know {value!r}. Use one of: {known}.")
    if kind == "pattern":
        _compile(value)
    return Check(kind, value)


def fault(check: Check, reply: Prose) -> str:
    """What is wrong with the reply. Empty if nothing is, or if code cannot tell."""
    kind, value = check
    if kind == "forbid":
        return f'has "{value}"' if prose.contains(reply.folded, value) else ""
    if kind == "require":
        found = prose.contains(reply.folded, value) or prose.fold(value) in _code_of(reply)
        return "" if found else f'lacks "{value}"'
    if kind == "max-words":
        return f"has {reply.words} words" if reply.words > int(value) else ""
    if kind == "max-chars":
        return f"has {reply.characters} characters" if reply.characters > int(value) else ""
    if kind == "language":
        return "" if is_written_in(reply.text, value) else f"is not in {LANGUAGES[value].name}"
    if kind == "no-emoji":
        return "has emoji" if reply.emoji else ""
    if kind in _MARKS:
        mark, problem = _MARKS[kind]
        return problem if re.search(mark, reply.text) else ""
    return _pattern_fault(value, reply.text) if kind == "pattern" else ""


def _code_of(reply: Prose) -> str:
    return prose.fold(reply.reply) if len(reply.reply) > len(reply.text) else ""


def _compile(pattern: str) -> None:
    import regex

    # The library unrolls counted repeats, so nested ones can take all the memory there is.
    repeats = 1
    for count in re.findall(r"\{(\d+)", pattern):
        repeats *= max(int(count), 1)
    try:
        if repeats > 100_000:
            raise regex.error("it repeats too often")
        regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise HomarusError(f"The pattern {pattern!r} is broken: {error}.") from None


def _pattern_fault(pattern: str, text: str) -> str:
    import regex

    try:
        found = regex.search(pattern, text, regex.MULTILINE, timeout=PATTERN_SECONDS)
    except TimeoutError:
        return "could not be checked, because the pattern timed out"
    return f'has "{clip(found[0], 15)}"' if found else ""
