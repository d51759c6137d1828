"""What a message asks for, apart from the material that comes with it.

"Write my weekly report: shipped the importer…" has the gist "Write my weekly report" and the
subject "weekly report". Requests are compared by subject, as their material differs each time.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from homarus.recall.similar import vectors
from homarus.store.home import Workspace
from homarus.store.terms import terms
from homarus.store.text import clip, one_line

if TYPE_CHECKING:
    from homarus.models.embedder_runtime import Vectors

SAME_WORDS = 0.7
SAME_MEANING = 0.76
GIST_TOKENS = 40

_MAKING = (
    r"\b(?:write(?: up)?|draft|prepare|make|create|generate|produce|compose|compile"
    r"|put together|give me|time for|need|do(?= (?:my|the|this|our)))\b"
    r"|撰写|起草|生成|准备|整理成?|[写做]成?"
)
_DOING = (
    r"\b(?:summari[sz]e|translate|review|proofread|convert|turn|format|check|analy[sz]e|plan|fix"
    r"|deploy|publish|release|send|update|clean|sort|export|back up|build|run|triage|extract"
    r"|reply|organi[sz]e|compare|rename|resize|merge|polish|edit)\b"
    r"|总结|汇总|翻译|审查|检查|校对|转换|转成|分析|规划|安排|修复|部署|发布|发送|更新|清理"
    r"|导出|备份|统计|润色|回复|提取"
)
_FILLER = (
    r"\b(?:(?:can|could|would|will) you|help me|let's|it's|please|hi|hey|ok|now|again|another"
    r"|(?:this|last|next) (?:week|month)(?:'s)?|today(?:'s)?|i|me|my|our|the|an?|this|these)\b"
    r"|[请再]?(?:帮|给|替)(?:我|忙)|^请|^再|麻烦你?|一[下份个篇封首]|(?<=写)[份个篇封首]|(?:这个?|本|上个?|下个?)[周月](?!报)的?"
    r"|[今昨]天的?|我们?的|这[些份个篇段封]|下面的?|以下|把|[吧了呢]$"
)
_DETAIL = (
    r"\b(?:about|for|from|based on|using|with|covering|week \d+)\b.*|关于.{1,20}?的|第.{1,3}周的?"
    r"|(?<=\S )(?:of|on)\b.*|^[^的]{1,12}的(?=.{4})"
)
_ABBREVIATIONS = {"日报": "daily report", "周报": "weekly report", "月报": "monthly report"}
_PERIODS = frozenset(terms("daily weekly monthly quarterly annual"))
_CLAUSE_END = re.compile(r"[\n:：。！？；，]|[.!?;,](?:\s|$)| [-–—] ")
_PASTED = re.compile(r"(?s)```.*?(?:```|$)|(?m:^>[^\n]*)")


def has_pasted_text(message: str) -> bool:
    return _PASTED.search(message) is not None


def asks_for_work(text: str) -> bool:
    return any(re.search(verbs, text.casefold()) for verbs in (_MAKING, _DOING))


def gist(message: str) -> str:
    """The clause that asks. It comes before the material or after it, and is never pasted."""
    typed = _PASTED.sub("\n", message)
    typed = typed if len(typed) < 1000 else f"{typed[:500]}\n{typed[-500:]}"
    clauses = [one_line(clause) for clause in _CLAUSE_END.split(typed)]
    clauses = [clause for clause in clauses if terms(subject(clause))]
    asking = filter(asks_for_work, [*clauses[:2], *clauses[:-3:-1]])
    return clip(next(asking, clauses[0] if clauses else ""), GIST_TOKENS)


def subject(request: str) -> str:
    bare = re.sub(r"(?:this|last|next) (week|month)['’]s(?! \1ly)", r"\1ly", request.casefold())
    bare = re.sub(
        r"^(?!.*(?:week|month)ly)(.*) for (?:the|this|last) (week|month)\b", r"\2ly \1", bare
    )
    bare = one_line(re.sub(_MAKING, " ", re.sub(_FILLER, " ", bare.replace("’", "'"))))
    bare = one_line(re.sub(_DETAIL, " ", bare)) or bare
    return re.sub("(?<=[^ -~]) (?=[^ -~])", "", bare).strip("的 ")


def differ_in_period(request: str, description: str) -> bool:
    """A weekly report and a monthly one are near in every way, and different tasks."""
    asked, offered = (
        _PERIODS.intersection(terms(spelled_out(t))) for t in (subject(request), description)
    )
    return bool(asked and offered) and asked.isdisjoint(offered)


def cosines(rows: "Vectors", vector: "Vectors") -> "Vectors":
    """Not by `@`, whose threads cost more than they save on a busy machine."""
    import numpy as np

    products: Vectors = np.einsum("ij,j", rows, vector)
    return products


def nearest(workspace: Workspace, request: str, others: Sequence[str]) -> int | None:
    """The position of the other request that is most surely of the same kind, if any is."""
    (found,) = group(workspace, [request], others)
    return found if found < len(others) else None


def group(workspace: Workspace, new: Sequence[str], leaders: Sequence[str] = ()) -> list[int]:
    """For each new request, the position in `[*leaders, *new]` of the first of its kind."""
    subjects = [spelled_out(subject(request)) for request in (*leaders, *new)]
    words = [set(terms(text)) for text in subjects]
    meanings = vectors(workspace, subjects) if len(subjects) > 1 else None
    leaders_by_word: dict[str, list[int]] = defaultdict(list)
    periods = [own & _PERIODS for own in words]
    leading = [False] * len(subjects)
    firsts = []
    for position, own in enumerate(words):
        first = position
        if position >= len(leaders):
            shared = Counter(leader for word in own for leader in leaders_by_word[word])
            # Each score is relative to its threshold, so 1 is enough.
            scores = {n: 2 * k / (len(own) + len(words[n])) / SAME_WORDS for n, k in shared.items()}
            if meanings is not None and own:
                near = cosines(meanings[:position], meanings[position])
                for n in map(int, (near >= SAME_MEANING).nonzero()[0]):
                    if leading[n]:
                        scores[n] = max(scores.get(n, 0), float(near[n]) / SAME_MEANING)
            alike = (
                n for n in scores if scores[n] >= 1 and len(periods[n] | periods[position]) < 2
            )
            first = max(alike, key=scores.__getitem__, default=first)
            firsts.append(first)
        if first == position:
            leading[position] = True
            for word in own:
                leaders_by_word[word].append(position)
    return firsts


def spelled_out(text: str) -> str:
    """In English, as neither the embedder nor a skill's name can do with these short forms."""
    for short, long in _ABBREVIATIONS.items():
        text = text.replace(short, f" {long} ")
    return one_line(text)
