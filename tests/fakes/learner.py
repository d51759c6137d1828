"""Scripted answers to the questions that learning asks. They prove plumbing, not judgement."""

import json

_WRITTEN = ("checks", "breaks", "keeps", "corrected", "enforced", "unchecked", "is_rule")


def question_of(request, field):
    """The question, if the request asks for an answer that has this field."""
    schema = request["response_format"].get("json_schema", {}).get("schema", {})
    if field in schema.get("properties", {}):
        return json.loads(next(m["content"] for m in request["messages"] if m["role"] == "user"))
    return None


def reading_of(request):
    return question_of(request, "turns")


def tasks_asked(request):
    question = question_of(request, "items")
    return question if isinstance(question, dict) else None


def checks_asked(request):
    items = question_of(request, "items")
    return items if isinstance(items, list) and "rule" in items[0] else None


def proved(checks, breaks, keeps, **fields):
    """A rule's checks with their examples. A plain text stands for a reply."""
    sides = {"breaks": breaks, "keeps": keeps}
    examples = {k: [{"reply": x} if isinstance(x, str) else x for x in v] for k, v in sides.items()}
    return {"kind": "rule", "checks": checks} | examples | fields


def learner(
    script,
    otherwise="I cannot answer that.",
    doubts=None,
    checks=None,
    tasks=None,
    *,
    work=None,
    cards=None,
    page=None,
):
    """`script` maps words that a turn may hold to the finding, or findings, to answer with.

    The quote and the text default to those words, the action to "add" and its kind to "fact". A
    `target` is given by some of the known entry's text. Any other turn teaches nothing.

    A finding's `checks`, `breaks`, `keeps` and the like answer the question about its checks. So do
    those in `checks`, by words of the rule.

    The second question confirms everything, except that `doubts` maps words of a line to the
    verdict that is false for it.

    `tasks` maps words of a message or a lesson to the name of its task, or to a kind such as
    "amendment".

    `work` maps words of a turn to what is said of it beside its findings, and `cards` maps words of
    an entry to its index card. `page` is a function from a page's entries to its arrangement.
    Other questions get `otherwise`.
    """

    def answer(request):
        if question := reading_of(request):
            return {"turns": [_turn(question, t, script, work) for t in question["turns"]]}
        if question := question_of(request, "cards"):
            entries = question["entries"]
            return {"cards": [{"entry": e["entry"]} | _matching(cards, e["text"]) for e in entries]}
        if question := question_of(request, "lead"):
            arranged = page(question["entries"]) if page else {}
            return {"lead": [], "sections": [], "triggers": []} | arranged
        if question := tasks_asked(request):
            return {"items": [_label(item, tasks or {}) for item in question["items"]]}
        if items := checks_asked(request):
            return {"items": [_written(item, script | (checks or {})) for item in items]}
        if items := question_of(request, "items"):
            return {"items": [_verdict(item, doubts or {}) for item in items]}
        return otherwise(request) if callable(otherwise) else otherwise

    return answer


def _matching(scripted, text):
    found = [fields for words, fields in (scripted or {}).items() if words in text]
    return {name: value for fields in found for name, value in fields.items()}


def _turn(question, turn, script, work):
    text = turn["edit"]["version"] if "edit" in turn else turn["user"]
    findings = [
        _finding(question | {"turns": [turn]}, words, fields)
        for words, scripted in script.items()
        if words in text
        for fields in (scripted if isinstance(scripted, list) else [scripted])
    ]
    return {"turn": turn["turn"], "findings": findings} | _matching(work, text)


def _finding(question, words, fields):
    fields = fields(question) if callable(fields) else fields
    finding = {"action": "add", "quote": words, "text": words} | fields
    if finding["action"] == "add":
        finding.setdefault("kind", "fact")
    if finding.get("kind") == "lesson":
        finding.setdefault("complaint", True)
    if "target" in finding:
        known = (entry["id"] for entry in question["known"] if finding["target"] in entry["text"])
        finding["target"] = next(known, finding["target"])
    return finding


def _written(item, script):
    """A rule that the script gives no checks keeps those that it has and still names."""
    for words, scripted in reversed(script.items()):
        for fields in scripted if isinstance(scripted, list) else [scripted]:
            if (
                isinstance(fields, dict)
                and "checks" in fields
                and fields.get("text", words) in item["rule"]
            ):
                written = {name: value for name, value in fields.items() if name in _WRITTEN}
                return {"item": item["item"]} | written
    kept = [check for check in item.get("has", []) if check.partition("=")[2] in item["rule"]]
    return {"item": item["item"], "checks": kept}


def _verdict(item, doubts):
    lines = f"{item.get('new', '')} {item.get('old', '')}"
    doubted = {field: False for words, field in doubts.items() if words in lines}
    return {"item": item["item"], "said": True, "may_go": True} | doubted


def _label(item, tasks):
    text = item.get("user") or item["lesson"]
    for words, name in tasks.items():
        if words in text:
            if name in ("amendment", "detail", "giving-up"):
                return {"item": item["item"], "kind": name}
            return {"item": item["item"], "kind": "request", "task": name, "subject": words}
    return {"item": item["item"], "kind": "other"}
