"""A check in plain words, in English or Chinese."""

from homarus.checks.check import COMMAND_KINDS, Check
from homarus.checks.engine import either
from homarus.checks.languages import LANGUAGES

_KINDS = {
    "forbid": ("no “{}”", "不出现“{}”"),
    "require": ("“{}” somewhere", "必须包含“{}”"),
    "starts-with": ("“{}” at the start", "以“{}”开头"),
    "ends-with": ("“{}” at the end", "以“{}”结尾"),
    "pattern": ("nothing that matches /{}/", "不匹配 /{}/"),
    "require-pattern": ("a match for /{}/", "必须匹配 /{}/"),
    "max-words": ("at most {} words", "不超过 {} 字"),
    "max-chars": ("at most {} characters", "不超过 {} 个字符"),
    "language": ("{}", "使用{}"),
    "no-emoji": ("no emoji", "不用 emoji"),
    "require-emoji": ("some emoji", "要带 emoji"),
    "no-lists": ("no lists", "不用列表"),
    "no-tables": ("no tables", "不用表格"),
    "no-headings": ("no headings", "不用标题"),
    "forbid-command": ("never running {}", "不运行 {}"),
    "command-pattern": ("no command that matches /{}/", "不运行匹配 /{}/ 的命令"),
    "forbid-path": ("never opening or changing {}", "不读取或修改 {}"),
    "forbid-edit": ("never changing {}", "不修改 {}"),
    "forbid-create": ("never creating {}", "不新建 {}"),
    "forbid-modify": ("never changing an existing {}", "不修改已有的 {}"),
    "forbid-delete": ("never deleting {}", "不删除 {}"),
    "run-after-edit": ("running {} after an edit", "改动后要运行 {}"),
    "require-command": ("running {}", "要运行 {}"),
    "require-edit": ("changing {} along with an edit", "改动时也要更新 {}"),
    "judged": ("a model's review of each turn", "每轮由模型复查"),
    "remind": ("a reminder", "到时提醒"),
}
_PLACES = {
    "reply": ("replies", "回复"),
    "code": ("code in replies", "回复里的代码"),
    "commit": ("commit messages", "提交信息"),
    "documents": ("documents", "文档"),
    "*": ("any file", "所有文件"),
}
_CONDITIONS = {
    "except": ("except {}", "{} 除外"),
    "unless": ("except with {}", "{} 除外"),
    "after": ("after {}", "在 {} 之后"),
    "before": ("before {}", "在 {} 之前"),
    "branch": ("on the branch {}", "限 {} 分支"),
    "domain": ("when the request is about {}", "限有关 {} 的请求"),
    "except-domain": ("unless the request is about {}", "有关 {} 的请求除外"),
    "asked": ("unless you ask for it", "你明确要求时除外"),
    "then": ("as a warning only", "仅提醒"),
}
_NAME_COMMANDS = ("forbid-command", "run-after-edit", "require-command", "after", "before")


def describe(check: Check, *, chinese: bool = False) -> str:
    """Such as "no emoji in commit messages"."""
    comma, word = ("，", "或") if chinese else (", ", "or")
    value = either(check.value, word) if check.kind in _NAME_COMMANDS else check.value
    if check.kind == "language":
        value = LANGUAGES[value].chinese_name if chinese else LANGUAGES[value].name
    what = _KINDS[check.kind][chinese].format(value)
    if places := check.places or check.listed("in"):
        named = [_PLACES[place][chinese] if place in _PLACES else place for place in places]
        what = f"{'、'.join(named)}中{what}" if chinese else f"{what} in {' and '.join(named)}"
    conditions = []
    for name in dict.fromkeys(name for name, _ in check.conditions if name != "in"):
        if name in _NAME_COMMANDS or (name == "unless" and check.kind in COMMAND_KINDS):
            given = either("||".join(check.all(name)), word)
        else:
            given = comma.join(check.all(name) if name == "unless" else check.listed(name))
        conditions.append(_CONDITIONS[name][chinese].format(given))
    return comma.join([what, *conditions])
