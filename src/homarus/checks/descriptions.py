"""A check in plain words, in English or Chinese."""

from homarus.checks.check import COMMAND_KINDS, Check
from homarus.checks.engine import either
from homarus.checks.languages import LANGUAGES
from homarus.language import say

_KINDS = {
    "forbid": "no “{}”",
    "require": "“{}” somewhere",
    "starts-with": "“{}” at the start",
    "ends-with": "“{}” at the end",
    "pattern": "nothing that matches /{}/",
    "require-pattern": "a match for /{}/",
    "max-words": "at most {} words",
    "max-chars": "at most {} characters",
    "language": "writing in {}",
    "no-emoji": "no emoji",
    "require-emoji": "some emoji",
    "no-lists": "no lists",
    "no-tables": "no tables",
    "no-headings": "no headings",
    "forbid-command": "never running {}",
    "command-pattern": "no command that matches /{}/",
    "forbid-path": "never opening or changing {}",
    "forbid-edit": "never changing {}",
    "forbid-create": "never creating {}",
    "forbid-modify": "never changing an existing {}",
    "forbid-delete": "never deleting {}",
    "run-after-edit": "running {} after an edit",
    "require-command": "running {}",
    "require-edit": "changing {} along with an edit",
    "judged": "a model's review of each turn",
    "remind": "a reminder",
}
_PLACES = {
    "reply": "replies",
    "code": "code in replies",
    "commit": "commit messages",
    "documents": "documents",
    "*": "any file",
}
_CONDITIONS = {
    "except": "except {}",
    "unless": "except with {}",
    "after": "after {}",
    "before": "before {}",
    "branch": "on the branch {}",
    "domain": "when the request is about {}",
    "except-domain": "unless the request is about {}",
    "asked": "unless you ask for it",
    "then": "as a warning only",
}
_NAME_COMMANDS = ("forbid-command", "run-after-edit", "require-command", "after", "before")


def describe(check: Check, *, about: str = "") -> str:
    """Such as "no emoji in commit messages". `about` is the text of its rule, as for `say`."""
    comma, word = say(", ", about=about), say(" or ", about=about).strip()
    value = either(check.value, word) if check.kind in _NAME_COMMANDS else check.value
    if check.kind == "language":
        value = LANGUAGES[value].phrase
    what = say(_KINDS[check.kind], value, about=about)
    if places := check.places or check.listed("in"):
        named = (
            say(_PLACES[place], about=about) if place in _PLACES else place for place in places
        )
        what = say("{0} in {1}", what, say(" and ", about=about).join(named), about=about)
    conditions = []
    for name in dict.fromkeys(name for name, _ in check.conditions if name != "in"):
        if name in _NAME_COMMANDS or (name == "unless" and check.kind in COMMAND_KINDS):
            given = either("||".join(check.all(name)), word)
        else:
            given = comma.join(check.all(name) if name == "unless" else check.listed(name))
        conditions.append(say(_CONDITIONS[name], given, about=about))
    return comma.join([what, *conditions])
