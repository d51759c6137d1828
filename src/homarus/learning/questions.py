"""The proposals that learning puts to the owner, as pure values."""

from collections.abc import Sequence

from homarus.checks.wording import describe
from homarus.learning.findings import Finding
from homarus.learning.known import Known
from homarus.learning.operations import (
    AddFact,
    AddLesson,
    AddRule,
    Edit,
    Merge,
    Operation,
    Propose,
    Retire,
    Rewrite,
    SetChecks,
    SetExamples,
)
from homarus.learning.proving import Proof
from homarus.learning.receipts import in_language_of
from homarus.lessons import conflicts
from homarus.lessons.scope import AGENT
from homarus.store.evidence import Evidence
from homarus.store.text import is_chinese, wording

_REASONS = {
    "hand-written": ("you wrote this line yourself", "这一行是你自己写的"),
    "imported": ("it comes from an import", "它来自导入的内容"),
    "forwardable": (
        "this channel cannot tell your own words from a forwarded message",
        "这个渠道无法区分你自己写的话和转发的消息",
    ),
    "untrusted": (
        "it came through a client that you have not marked as trusted",
        "它来自尚未信任的客户端",
    ),
    "suggested": ("a model suggested it, and you did not say it", "这是模型的建议，你没有这样说过"),
    "weak judge": ("no capable model has read it", "还没有足够强的模型读过它"),
    "sweeping": ("one reading would change much at once", "这一次要改动的内容太多"),
    "mode": ('memory.mode is "propose"', 'memory.mode 设为了 "propose"'),
    "changed": ("the line changed while the model was reading", "模型阅读期间这一行有了变动"),
    "not said": ("a second reading doubts that you said so", "复核时不能确定你是这个意思"),
    "too wide": (
        "it would have blocked {blocked} of {of} recent actions that you accepted",
        "它会拦下你最近接受的 {of} 个操作中的 {blocked} 个",
    ),
    "file changed": ("the repository's instruction file has changed", "仓库的指令文件有了变动"),
    "small": ("a small model wrote it", "它是小模型写的"),
    "demands": (
        "a client's model wrote it, and it demands something that you did not name",
        "它是客户端的模型写的，要求的内容你没有提过",
    ),
    "not ended": (
        "a second reading found that something true may go",
        "复核发现可能丢掉仍然成立的内容",
    ),
}
_QUESTIONS = {
    "add": ("Remember “{new}”?", "记住“{new}”？"),
    "teach": ("Learn “{new}”?", "记下“{new}”？"),
    "rule": ("Make a rule of “{new}”?", "把“{new}”定为规则？"),
    "change": ("Change “{old}”?", "修改“{old}”？"),
    "remove": ("Remove “{old}”?", "移除“{old}”？"),
    "because": (" Asked because {}.", "原因：{}。"),
    "conflict": (
        "“{old}” may conflict with the newer “{new}”. Accept to keep the newer alone.",
        "“{old}”可能与较新的“{new}”冲突。接受则只保留较新的一条。",
    ),
    "check": ("Enforce “{new}” by this: {plain}?", "用这项检查执行“{new}”：{plain}？"),
    "duplicate": ("Merge this into “{new}”: {old}", "把这条并入“{new}”：{old}"),
}


def whether_to(
    finding: Finding, operations: Sequence[Operation], rules: Sequence[Known], reason: str
) -> list[Operation]:
    """The operations as one proposal. `reason` is a key of `_REASONS`."""
    edits = [op for op in operations if not isinstance(op, Propose)]
    if not edits:
        return list(operations)
    f, said = finding, finding.evidence.quote or finding.text
    about = [k for k in (f.target, f.as_typed, *rules) if k and any(e.id == k.id for e in edits)]
    ended = {e.id for e in edits if isinstance(e, Retire | Rewrite)}
    old = list(dict.fromkeys(known.text for known in about if known.id in ended))
    new = "" if f.action == "retire" else f.text
    is_rule = any(isinstance(edit, AddRule) for edit in edits)
    kind = "fact" if f.kind == "fact" else "rule" if is_rule else "teaching"
    verb = {"fact": "add", "rule": "rule", "teaching": "teach"}[kind]
    choices: dict[str, Sequence[Edit]] = {}
    if old and f.changes_target:
        verb = "change" if new else "remove"
        choices = {"older": [], "both": [_beside(f)]} if new else {}
    summary = in_language_of(said, _QUESTIONS[verb]).format(old=" / ".join(old), new=new)
    why = in_language_of(said, _REASONS[reason])
    summary += in_language_of(said, _QUESTIONS["because"]).format(why)
    remarks = [str(f.scope)] * (f.scope != AGENT) + [str(check) for check in f.checks]
    remarks += [f"until {f.expires}"] * bool(f.expires)
    added = f"+ {new} [{', '.join(remarks)}]" if remarks else f"+ {new}"
    diff = "\n".join([*(f"- {text}" for text in old), *([added] if new else [])])
    base = {known.id: known.state for known in about}
    scope = "" if f.scope == AGENT and kind == "fact" else f"{f.scope} "
    change = f"{wording(' '.join(old))}>" if old or kind == "fact" else ""
    return [Propose(kind, summary, diff, edits, base, choices, new, scope + change + wording(new))]


def conflict(older: Known, newer: Known, said: Evidence) -> Propose:
    """Both are in force until the owner keeps one of them, or both."""
    return Propose(
        "fact" if older.kind == "fact" else "lesson-conflict",
        in_language_of(newer.text, _QUESTIONS["conflict"]).format(old=older.text, new=newer.text),
        f"- {older.text}\n  {newer.text}",
        [Retire(older.id, said)],
        {older.id: older.state, newer.id: newer.state},
        {"older": [Retire(newer.id, said)], "both": []},
        about=" ".join(sorted((wording(older.text), wording(newer.text)))),
    )


def duplicate(
    extra: Known, into: Known, said: Evidence, otherwise: Sequence[Operation] = ()
) -> Propose:
    """`otherwise` is what happens if the owner keeps both."""
    both = [op for op in otherwise if not isinstance(op, Propose)]
    return Propose(
        "lesson-duplicate",
        in_language_of(extra.text, _QUESTIONS["duplicate"]).format(old=extra.text, new=into.text),
        f"- {extra.text}\n  {into.text}",
        [Merge(extra.id, said, into.id)],
        {extra.id: extra.state, into.id: into.state},
        {"both": both},
        about=extra.id,
    )


def about_check(entry: Known, proof: Proof, said: Evidence) -> Propose:
    """The checks that were held back, for the owner to add to an entry."""
    chinese, held = is_chinese(entry.text), [one.check for one in proof.held]
    plain = "; ".join(describe(check, chinese=chinese) for check in held)
    why = _REASONS[proof.held[0].reason][chinese].format(**proof.held[0]._asdict())
    summary = _QUESTIONS["check"][chinese].format(new=entry.text, plain=plain)
    text = entry.rule_text or entry.text
    return Propose(
        "check",
        summary + _QUESTIONS["because"][chinese].format(why),
        "\n".join(f"+ {check}" for check in held),
        [
            SetExamples(entry.id, said, text, entry.scope, proof.examples, proof.unchecked),
            SetChecks(entry.id, said, conflicts.merged(entry.checks, held)),
        ],
        {entry.id: entry.state},
        about=" ".join([entry.id, *map(str, held)]),
    )


def _beside(finding: Finding) -> Edit:
    """The new text as an entry of its own, for an owner who keeps the old one too."""
    f = finding
    if f.kind == "fact":
        return AddFact("", f.evidence, f.text, f.scope, f.file, f.topic, f.expires)
    if f.kind == "rule":
        return AddRule("", f.evidence, f.text, f.scope, f.checks)
    return AddLesson("", f.evidence, f.text, f.scope, f.checks, f.label)
