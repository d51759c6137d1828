"""Which words in a message are the owner's own. Quoted and pasted text never teaches.

Code knows a paste only by its form: the front end's paste event, a code fence, a quoted line or a
tagged block. An unmarked one is for a capable model to recognise, so a weaker judge is given only
messages that can hardly hide one.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from homarus.lessons.patterns import cues
from homarus.lessons.patterns.cues import Cue
from homarus.store.text import ends, sentences

PASTE_TOKENS = 200
READ_TOKENS = 3000
"""Of a longer message only the two ends are read, where people put their words."""
LONGEST_PLAIN = 1200
"""In characters. People seldom type more."""

_PASTED = r"<pasted>.*?(?:</pasted>|\Z)"
_NOT_OWN = re.compile(
    rf"{_PASTED}|(?P<fence>```|~~~|\"\"\").*?(?:(?P=fence)|\Z)|^[ \t]*>[^\n]*"
    r"|^<(?P<tag>[A-Za-z][\w-]{2,30})(?: [^<>]{0,200})?>.*?(?:</(?P=tag)>|\Z)",
    re.DOTALL | re.MULTILINE,
)
_QUOTATION = re.compile(
    r"\"[^\"\n]{1,600}\"|“[^“”]{1,600}”|「[^「」]{1,600}」|`[^`\n]{1,600}`"
    r"|(?<!\w)['‘][^\n]{1,600}?['’](?!\w)"
)
_GAP = "\0"


class Statement(NamedTuple):
    quote: str
    cue: Cue

    @property
    def text(self) -> str:
        return cues.without_cue(self.quote)


def marked(message: str, pasted: Sequence[str]) -> str:
    """The message with tags around what was pasted, line by line in case it was edited since."""
    if not pasted:
        return message
    message = message.replace("</pasted>", "</ pasted>")
    lines = {line.strip() for text in pasted for line in text.splitlines()} - {""}
    # Only the ends of a paste can share their line with what was typed.
    edges = {
        text.strip().splitlines()[n].strip() for text in pasted if text.strip() for n in (0, -1)
    }
    inline = re.compile("|".join(map(re.escape, sorted(edges, key=len, reverse=True))) or "(?!)")
    tagged = (
        f"<pasted>{line}</pasted>"
        if line.strip() in lines
        else inline.sub(r"<pasted>\g<0></pasted>", line)
        for line in message.split("\n")
    )
    return re.sub(r"</pasted>(\s*)<pasted>", r"\1", "\n".join(tagged))


def unmarked(message: str) -> str:
    return re.sub("</?pasted>", "", message)


def unquoted(text: str) -> str:
    """The text, at the same length, with whatever is in quotation marks blanked out."""
    return _QUOTATION.sub(lambda quoted: "_" * len(quoted[0]), text)


def has_paste(message: str) -> bool:
    return _NOT_OWN.search(message) is not None


def for_reading(message: str) -> str:
    """The message, with the middle cut out of each long paste and, if need be, of the whole."""
    return ends(_NOT_OWN.sub(lambda found: ends(found[0], PASTE_TOKENS), message), READ_TOKENS)


def own_words(message: str) -> str:
    return ends(_NOT_OWN.sub("\n", message), READ_TOKENS).strip()


def find_quote(quote: str, message: str) -> str | None:
    """The words of the message that match a quote, spacing, case and punctuation aside.

    None unless the owner typed them. A value that was pasted into the sentence may be among them.
    """
    pieces = re.findall(r"[^\W_]", unmarked(quote[:2000]))
    if not pieces:
        return None
    message = for_reading(message)
    own = _NOT_OWN.sub(lambda found: _GAP * len(found[0]), message)
    whole = re.sub("</?pasted>", lambda tag: _GAP * len(tag[0]), message)
    for found in re.finditer(r"[\W_]*".join(pieces), whole, re.IGNORECASE):
        typed = own[found.start() : found.end()]
        if re.search(r"\w", typed) and not (_GAP in typed and "\n" in found[0]):
            closing = re.match(r"[.!?。！？”」\"'`)）]*", whole[found.end() :])
            return (found[0] + (closing[0] if closing else "")).replace(_GAP, "")
    return None


def statements(message: str) -> list[Statement]:
    """The owner's sentences, each with its cue. A cue inside quotation marks is none."""
    own, start = own_words(message), 0
    found: list[Statement] = []
    carried: Cue = ""
    for piece in sentences(unquoted(own)):
        quote = re.sub(r"^(?:[-*•]|\d+[.)])\s+|^\d+、", "", own[start : start + len(piece)].strip())
        start += len(piece)
        if not re.search(r"[^\W\d_]", piece):
            continue
        this = Statement(quote, cues.cue_in(piece.strip()))
        asks = cues.is_question(quote) and not this.cue
        if this.cue and not this.text:
            # "Remember this:" speaks of what follows, and "… Remember that." of what came before.
            if found and not quote.endswith((":", "：")):
                found[-1] = found[-1]._replace(cue=found[-1].cue or this.cue)
            else:
                carried = this.cue
        elif found and found[-1].cue == "correction" and this.cue != "remember" and not asks:
            # "Too long. Keep it short." is one correction.
            found[-1] = Statement(f"{found[-1].quote} {quote}", this.cue or "correction")
        else:
            found.append(this if this.cue or asks else this._replace(cue=carried))
    return found


def cues_in(message: str) -> set[Cue]:
    return {statement.cue for statement in statements(message)} - {""}


def plain_statements(message: str) -> list[Statement]:
    """The statements that a judge may take who cannot tell an unmarked paste from the owner.

    What follows a colon or a line break may be anyone's, unless a cue has introduced it.
    """
    if re.search(r"[^\n]<pasted>|</pasted>[^\n]", message):  # part of a sentence is missing
        return []
    own = own_words(message)
    lead, *rest = re.split(r"\n|: |：", unquoted(own), maxsplit=1)
    introduced = cues.cue_in(lead) and not any(map(cues.is_question, own.split("\n")))
    if len(own) > LONGEST_PLAIN or (rest and not introduced):
        return []
    return statements(message)
