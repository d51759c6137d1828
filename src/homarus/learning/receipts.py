"""Receipts: the one line that tells the owner what was learned, in their language."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from homarus.checks import wording
from homarus.checks.check import Check
from homarus.lessons.patterns.phrasings import phrasing
from homarus.lessons.scope import AGENT, Scope
from homarus.store.home import Workspace
from homarus.store.text import clip, is_chinese, tokens

MOST_HELD = 30
PLAIN_TOKENS = 30

_EVENTS = {
    "remembered": ("Remembered: {text}", "已记住：{text}"),
    "known": ("Already known: {text}", "已经记得：{text}"),
    "updated": ("Updated: {text}", "已更新：{text}"),
    "removed": ("Removed: {text}", "已移除：{text}"),
    "retired": ("Retired: {text}", "已停用：{text}"),
    "archived": ("Archived: {text}", "已归档：{text}"),
    "merged": ("Counted as a repeat of: {text}", "已并入：{text}"),
    "outdated": ("Kept, as it is newer: {text}", "保留较新的说法：{text}"),
    "noted": ("Noted ({count}/3): {text}", "已记下（{count}/3）：{text}"),
    "promoted": ("Promoted to a rule ({count}/3): {text}", "已升为规则（{count}/3）：{text}"),
    "rule": ("New rule: {text}", "新规则：{text}"),
    "rule updated": ("Rule updated: {text}", "规则已更新：{text}"),
    "repeated": ("Already a rule, and counted as a repeat: {text}", "已有此规则，记为再犯：{text}"),
    "recorded": ("Already recorded: {text}", "已记录过：{text}"),
    "wish": ("Feature request noted: {text}", "已记下功能请求：{text}"),
    "proposed": ("Waiting in review: {text}", "等待你在 review 中确认：{text}"),
    "declined": (
        "Not stored, as it is in review or was rejected there: {text}",
        "未保存，它已在 review 中或已被拒绝：{text}",
    ),
}
_REMARKS = {
    "checks": ("checks: {}", "检查：{}"),
    "until": ("until {}", "有效期至 {}"),
    "was": ("was: {}", "原为：{}"),
    "replaces": ("replaces: {}", "取代：{}"),
    "excepts": ("an exception to: {}", "是这条规则的例外：{}"),
    "review": (
        "a question about it waits in review, as {}",
        "有一个相关问题等你在 review 中决定：{}",
    ),
    "full": ("the HOT rules are over budget; see review", "常驻规则已超出预算，见 review"),
}
_TEACHING = ("noted", "promoted", "rule", "rule updated")
_ENFORCEMENT = {
    "enforced": ("Enforced: {}.", "强制执行：{}。"),
    "asked": (" Only asked for: {}.", "仅作要求：{}。"),
    "none": ("(Only asked for: no check enforces it.)", "（仅作要求，没有检查来强制执行。）"),
}


class Receipt(NamedTuple):
    """One line that says what was learned, and the change that undoes it."""

    text: str
    change: str = ""
    id: str = ""
    """Of the fact, lesson, rule or proposal."""

    def with_undo(self, command: str) -> str:
        return f"{self.text} ({command} {self.change})" if self.change else self.text


class Outcome(NamedTuple):
    """What one operation did. `event` is a key of `_EVENTS`."""

    event: str
    id: str
    text: str
    scope: Scope = AGENT
    count: int = 1  # type: ignore[assignment]  # hides tuple.count
    checks: Sequence[Check] = ()
    expires: str = ""
    was: str = ""
    excepts: Sequence[str] = ()
    """The wider rules that it sets aside in its scope."""
    over_budget: bool = False
    coverage: tuple[str, str] | None = None
    """A model's words for what the checks enforce, and for what they leave out."""


def in_language_of(words: str, english_and_chinese: tuple[str, str]) -> str:
    return english_and_chinese[is_chinese(words)]


def headline(outcomes: Sequence[Outcome]) -> Outcome:
    """Of the outcomes of one finding, the one that the others lead up to."""
    lesser = {"removed": 1, "retired": 1, "proposed": 2, "declined": 3, "proved": 4}
    return min(reversed(outcomes), key=lambda outcome: lesser.get(outcome.event, 0))


def describe(outcomes: Sequence[Outcome]) -> str:
    main = headline(outcomes)
    others = [outcome for outcome in outcomes if outcome is not main]
    remarks = [
        ("checks", _listed(main.checks)),
        ("until", main.expires),
        ("was", main.was if main.was != main.text else ""),
        *(("replaces", o.text) for o in others if o.event in ("removed", "retired")),
        *(("excepts", text) for text in main.excepts),
        *(("review", o.id) for o in others if o.event == "proposed"),
        ("full", "yes" if main.over_budget else ""),
    ]
    shown = [] if main.scope == AGENT else [str(main.scope)]
    for name, value in remarks:
        if value:
            shown.append(in_language_of(main.text, _REMARKS[name]).format(clip(value, 40)))
    line = in_language_of(main.text, _EVENTS[main.event])
    line = line.format(count=min(main.count, 3), text=clip(main.text, 80))
    line = f"{line} [{'; '.join(shown)}]" if shown else line
    if main.event not in _TEACHING:
        return line
    coverage = next((outcome.coverage for outcome in others if outcome.coverage), None)
    return f"{line} {enforcement(main.text, main.checks, coverage)}"


def enforcement(text: str, checks: Sequence[Check], coverage: tuple[str, str] | None = None) -> str:
    """What code enforces, and what is only asked for.

    Code words the checks itself. A pattern or a long list is no plain words, so for those the
    words in `coverage` serve.
    """
    chinese, blocking = is_chinese(text), tuple(check for check in checks if check.blocks)
    if not blocking:
        return _ENFORCEMENT["none"][chinese]
    said = phrasing(text)
    in_short, rest = coverage or ("", said.rest if blocking == said.checks else "")
    plain = ("；" if chinese else "; ").join(wording.describe(c, chinese=chinese) for c in blocking)
    if in_short and (tokens(plain) > PLAIN_TOKENS or any("pattern" in c.kind for c in blocking)):
        plain = in_short
    told = _ENFORCEMENT["enforced"][chinese].format(clip(plain.rstrip(".。"), 2 * PLAIN_TOKENS))
    rest = clip(rest.rstrip(".。"), PLAIN_TOKENS)
    return told + _ENFORCEMENT["asked"][chinese].format(rest) if rest else told


def _listed(checks: Sequence[Check]) -> str:
    """As they are spelled or, if that is long, by kind. `rules list` has them whole."""
    spelled = ", ".join(map(str, checks))
    kinds = dict.fromkeys(check.kind for check in checks)
    return spelled if tokens(spelled) <= PLAIN_TOKENS else ", ".join(kinds)


def hold(workspace: Workspace, receipts: Iterable[Receipt], session: str = "") -> None:
    """Keep receipts that nobody was there to see, for the owner's next private conversation."""
    rows = [(workspace.name, session, *receipt) for receipt in receipts]
    if rows:
        with workspace.state.atomic() as connection:
            connection.executemany("INSERT INTO receipts VALUES (?, ?, ?, ?, ?)", rows)


def take_held(workspace: Workspace, session: str | None = None) -> list[Receipt]:
    """Those of one conversation, or all. Each is given out once."""
    where, mine = "WHERE agent = ?1 AND (?2 IS NULL OR session = ?2)", (workspace.name, session)
    if not workspace.state.run(f"SELECT 1 FROM receipts {where}", *mine).fetchone():
        return []
    with workspace.state.atomic() as connection:
        rows = connection.execute(f"SELECT text, change, id FROM receipts {where}", mine).fetchall()
        connection.execute(f"DELETE FROM receipts {where}", mine)
    held = [Receipt(*row) for row in rows]
    if len(held) <= MOST_HELD:
        return held
    earlier = f"{len(held) - MOST_HELD} earlier receipts are left out. See `homarus log`."
    return [Receipt(earlier), *held[-MOST_HELD:]]
