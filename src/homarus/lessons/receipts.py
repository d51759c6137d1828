"""The one line that tells the owner what was learned, in their language."""

from collections.abc import Sequence

from homarus.lessons.checks import Check
from homarus.lessons.scope import Scope
from homarus.store.text import clip

_PHRASES = {
    "noted": ("Noted ({count}/3): {text}", "已记下（{count}/3）：{text}"),
    "promoted": ("Promoted to a rule ({count}/3): {text}", "已升为规则（{count}/3）：{text}"),
    "rule": ("New rule: {text}", "新规则：{text}"),
    "repeated": ("Already a rule, and counted as a repeat: {text}", "已有此规则，记为再犯：{text}"),
    "known": ("Already recorded: {text}", "已记录过：{text}"),
    "proposed": ("Proposed as a rule, for review: {text}", "已提议为规则，待审阅：{text}"),
    "feature": ("Feature request noted: {text}", "已记下功能请求：{text}"),
    "checks": ("checks: {}", "检查：{}"),
    "replaces": ("replaces: {}", "取代：{}"),
    "conflict": ("may conflict with {}; see review", "可能与 {} 冲突，见 review"),
    "full": ("the HOT rules are over budget; see review", "常驻规则已超出预算，见 review"),
}


def receipt(
    event: str,
    text: str,
    chinese: bool,
    scope: Scope,
    count: int,
    checks: Sequence[Check],
    notes: Sequence[tuple[str, str]],
) -> str:
    remarks = [("checks", ", ".join(map(str, checks))), *notes] if checks else notes
    shown = [] if scope.kind == "agent" else [str(scope)]
    shown += [_PHRASES[name][chinese].format(clip(value, 40)) for name, value in remarks]
    line = _PHRASES[event][chinese].format(count=min(count, 3), text=clip(text, 40))
    return f"{line} [{'; '.join(shown)}]" if shown else line
