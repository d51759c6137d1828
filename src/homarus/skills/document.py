"""Reading a `SKILL.md` as people really publish them.

The front matter is read one key at a time, so an unquoted colon in the description costs
neither the description nor the requirements beside it.
"""

import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeGuard

from homarus.errors import HomarusError
from homarus.language import say
from homarus.store.disk import parse_record
from homarus.text import markdown
from homarus.text.strings import one_line

PRIVATE_MARK = "<!-- homarus:private (delete this line to allow the skill in group chats) -->"
MAX_DESCRIPTION = 1024
MAX_FIELD = 16_000
MAX_TRIGGERS = 60

_NAMESPACES = ("homarus", "openclaw", "clawdbot", "clawdis", "nanobot")
_SYSTEMS = {"mac": "darwin", "macos": "darwin", "osx": "darwin", "windows": "win32"}
_OWN_COMMENT = re.compile(r" ?<!-- (?:id|homarus):[^<>]* -->")
_TRIGGER_LIST = re.compile(
    r"(?i)(?:trigger(?:s| words| phrases)?(?: on)?|keywords|触发词?|关键词) ?[:：](.+)"
)
_ABOUT = re.compile(r"(?i)#+ *(description|overview|about|描述|简介|概述)")


class Header(NamedTuple):
    """All that is kept of a skill until its body is needed."""

    description: str = ""
    declared_name: str = ""
    triggers: Sequence[str] = ()
    programs: Sequence[str] = ()
    any_program: Sequence[str] = ()
    variables: Sequence[str] = ()
    systems: Sequence[str] = ()
    always_listed: bool = False
    owner_only: bool = False
    """Used only when the owner names it."""
    private: bool = False
    """Holds words from private chats."""
    terms: str = ""
    """Its search terms, kept because working them out for every skill would slow each turn."""
    problem: str = ""
    """What is wrong with the file. The skill still loads if it has a description."""


def split(text: str) -> tuple[str, str]:
    """The front matter and the body, without any upload debris around them."""
    lines = re.split(r"\r\n?|\n", text.strip())
    if re.fullmatch(r"-{6,}\w+", lines[0]) and lines[-1] == f"{lines[0]}--" and "" in lines:
        lines = lines[lines.index("") + 1 : -1]
    front, start = markdown.front_matter(lines, lenient=True)
    return front, "\n".join(lines[start:]).strip()


def body(text: str) -> str:
    """The instructions, without the comments that Homarus keeps in them."""
    return _OWN_COMMENT.sub("", split(text)[1]).strip()


def parse(text: str) -> Header:
    front, instructions = split(text)
    fields = dict(markdown.fields(front))
    unreadable = []

    def value(key: str) -> Any:
        try:
            return _yaml(fields[key]) if key in fields else None
        except HomarusError:
            unreadable.append(key)
            return None

    metadata = _table(value("metadata"))
    space = next((name for name in _NAMESPACES if name in metadata), "")
    options = metadata | _table(metadata.get(space))
    always = _is_true(options.get("always") or value("always"))
    requires = _table(options.get("requires") or value("requires"))
    # To OpenClaw `always` waives the requirements; to nanobot it keeps the skill in view.
    waived = always and space not in ("", "nanobot")
    requires = {} if waived else requires
    description = _text(fields.get("description", "")) or _opening(instructions)
    in_description = _TRIGGER_LIST.search(description)
    triggers = [
        *_list(options.get("triggers")),
        *(word for key in ("triggers", "trigger", "keywords") for word in _list(value(key))),
        *_list(in_description[1] if in_description else None),
    ]
    systems = [system.lower() for system in _list(options.get("os") or value("os"))]
    problem = (
        say("has YAML that cannot be read under {}", ", ".join(unreadable)) if unreadable else ""
    )
    return Header(
        description=description[:MAX_DESCRIPTION],
        declared_name=_text(fields.get("name", ""))[:200],
        triggers=list(dict.fromkeys(triggers))[:MAX_TRIGGERS],
        programs=_list(requires.get("bins")),
        any_program=_list(requires.get("anyBins")),
        variables=_list(requires.get("env")),
        systems=[_SYSTEMS.get(system, system) for system in systems],
        always_listed=always and not waived,
        owner_only=_is_true(_text(fields.get("disable-model-invocation", ""))),
        private="<!-- homarus:private" in text,
        problem=problem if description else say("has no description and no text to take one from"),
    )


def _yaml(raw: str) -> Any:
    """One field's value, with every scalar as text."""
    if len(raw) > MAX_FIELD:
        raise HomarusError("The field is too long.")
    if as_json := parse_record(raw):
        return as_json
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings(action="ignore"):
            return _table(YAML(typ="base").load(f"field: {raw.expandtabs(2)}")).get("field")
    except (YAMLError, RecursionError, TypeError, ValueError):
        raise HomarusError("The field is not YAML.") from None


def _text(raw: str) -> str:
    """A field that is prose. Unquoted, it is taken as written: `#` and `: ` belong to it."""
    raw = raw.strip()[:MAX_FIELD]
    if raw[:1] in ("'", '"'):
        try:
            quoted = _yaml(raw)
        except HomarusError:
            quoted = raw.strip(raw[0])
        raw = quoted if isinstance(quoted, str) else raw
    text = one_line(re.sub(r"^[>|][-+\d]{0,2}(\s|$)", "", raw))
    return "" if text in ("null", "~") else text


def _opening(instructions: str) -> str:
    """A description for a skill without one: its title and its first paragraph of prose."""
    lines = instructions[:MAX_FIELD].split("\n")
    for fence in reversed(list(markdown.fences(lines))):
        lines[fence.start : fence.end] = [""]
    prose = re.sub(r"(?s)<!--.*?(-->|$)", "", "\n".join(lines))
    titles = [
        t.strip()
        for t in re.findall(r"(?m)^#[ \xa0]+(.+)", prose)
        if t.strip().lower() != "skill.md"
    ]
    about = _ABOUT.search(prose)
    prose = prose[about.end() :].partition("\n")[2] if about else prose
    paragraphs = re.sub(r"(?m)^(#|[-=]{3}|\[?!\[|<).*", "", prose).split("\n\n")
    first = next((paragraph for paragraph in paragraphs if paragraph.strip()), "")
    return one_line(": ".join(filter(None, [*titles[:1], first.strip(" \n>")])))[:400]


def _table(value: Any) -> dict[str, Any]:
    value = parse_record(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[str]:
    """From a list, or from one text with commas. An entry may be a table with a `name`."""
    entries = re.split(r"[,;，、；]", value) if isinstance(value, str) else value
    if not isinstance(entries, list):
        return []
    named = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
    words = (one_line(name).strip("\"'“”「」 ").rstrip('.。"”') for name in named if _is_text(name))
    return [word for word in words if word]


def _is_text(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and len(value) <= 200


def _is_true(value: Any) -> bool:
    return value is True or value in ("true", "True", "yes")
