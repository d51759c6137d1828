"""Which words in a message are the user's own. Quoted and pasted text never teaches."""

import re

from homarus.store.text import HAN, sentences

PASTED_PARAGRAPH = 1200
"""Characters. People seldom type a longer paragraph, or more than this times three in all."""

_FENCED = re.compile(r"(```|~~~|\"\"\").*?(?:\1|\Z)", re.DOTALL)
_TAGGED = re.compile(r"<([A-Za-z][\w-]{2,30})(?: [^<>]{0,200})?>.*?(?:</\1>|\Z)", re.DOTALL)
_QUOTED_LINE = re.compile(r"^(?:[ \t]*>|(?:From|To|Subject|Sent|发件人|主题)[:：]).*", re.MULTILINE)
_INTRODUCES_PASTE = re.compile(
    r"(?:\b(?:translate|summari[sz]e|proofread|rephrase|reword|review|explain|analy[sz]e|check|fix"
    r"|edit|read|how many|what does|what do you think|here(?:'s| is| are)|the following|below"
    r"|forwarded"
    r"|(?<!I )(?<!I just )(?<!I already )(?:wrote|writes|said|says|sent|told me|reads))\b"
    r"|公告|翻译|总结|润色|改写|看看|看一?下|分析|如下|以下|下面|这段|这封|这篇|转发|写着|写道|"
    r"(?<!我)"
    r"(?<!跟你)说)"
    r"[^\n:：.。!?！？]{0,60}(?::(?=\s)|：|:(?=[^\x00-\x7f])|[.。?？]?\n\n)",
    re.IGNORECASE,
)
_ABOUT_THE_ABOVE = re.compile(
    r"\b(?:translate|summari[sz]e|proofread|typos|the above|(?:this|that) (?:mean|sound|look|read))"
    r"|翻译|总结|润色|错别字|上面这|以上|什么意思|怎么回",
    re.IGNORECASE,
)
_ASKS_TO_KEEP = re.compile(r"remember|from now on|记住|以后", re.IGNORECASE)
_QUOTED_SPAN = re.compile(
    r"\"[^\"\n]{1,600}\"|“[^“”]{1,600}”|「[^「」]{1,600}」|`[^`\n]{1,600}`"
    r"|(?<!\w)['‘][^\n]{1,600}?['’](?!\w)"
)
_QUESTION = re.compile(
    r"[?？]\W*$|[吗么呢][。!！]*$|是不是|有没有|什么|怎么|哪[里儿个些]|为啥"
    r"|^how (?:long|many|much|often)\b|^(?:do|did|have|are) you\b"
    r"|^(?:what|where|who|why|how|which|when) (?:is|are|was|do|does|did|can|should|would|will)\b",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"(?:please )?(?:(?:give|tell|show|help|find|get) me|write|draft|create|generate|search"
    r"|translate"
    r"|summari[sz]e|explain|list)\b|请?(?:帮我|给我|麻烦|翻译|总结)",
    re.IGNORECASE,
)


def own_words(text: str) -> str:
    """The message without code blocks, quoted lines and whatever was pasted into it."""
    text = _QUOTED_LINE.sub("", _TAGGED.sub("\n", _FENCED.sub("\n", text.replace("\r\n", "\n"))))
    for found in _INTRODUCES_PASTE.finditer(text):
        lead_in = sentences(text[max(found.start() - 200, 0) : found.end()].rstrip())[-1]
        if not _ASKS_TO_KEEP.search(lead_in):
            text = text[: found.end()]
            break
    lines = text.strip().split("\n")
    if len(lines) > 1 and _ABOUT_THE_ABOVE.search(lines[-1]):
        text = lines[-1]
    paragraphs = [paragraph for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]
    if len(text) > 3 * PASTED_PARAGRAPH:
        paragraphs = paragraphs[:1]
    typed = (p for p in paragraphs if len(p) <= PASTED_PARAGRAPH * (3 if "\n- " in p else 1))
    return "\n\n".join(typed).strip()


def unquoted(text: str) -> str:
    """The text, at the same length, with whatever is in quotation marks blanked out."""
    return _QUOTED_SPAN.sub(lambda found: "_" * len(found[0]), text)


def statements(text: str) -> list[str]:
    """The user's own sentences. A quotation stays inside the sentence that holds it."""
    own, found, start = own_words(text), [], 0
    for piece in sentences(unquoted(own)):
        found.append(
            re.sub(r"^(?:[-*•]|\d+[.)、])\s+", "", own[start : start + len(piece)].strip())
        )
        start += len(piece)
    return [
        statement
        for statement in found
        if re.search(f"[A-Za-z{HAN}]|[^\\W\\d_]", unquoted(statement))
    ]


def is_question(statement: str) -> bool:
    return (
        _QUESTION.search(
            re.sub(
                "不管|无论|别问|没什么|什么都|不怎么|只要|凡是|每次", "\n", unquoted(statement)
            ).split("\n")[0]
        )
        is not None
    )


def is_request(statement: str) -> bool:
    return _REQUEST.match(statement) is not None


def find_quote(quote: str, text: str) -> str | None:
    """The user's own words that match a model's quote, spacing and case aside. Else None."""
    own, pieces = own_words(text), re.findall(r"\w+", quote[:2000])
    if not pieces:
        return None
    for found in re.finditer(r"\W*".join(map(re.escape, pieces)), own, re.IGNORECASE):
        if unquoted(own)[found.start() : found.end()].strip("_ "):
            return found[0]
    return None


def statement_holding(quote: str, text: str) -> str:
    """The whole sentences that a verified quote was taken from, which may reverse its sense."""
    touched = [s for s in statements(text) if quote in s or s.strip(" .。!！") in quote]
    return " ".join(touched) or quote
