"""Words that make the runtime learn at once, without waiting for Dream or for a tool call.

A cue only decides that the model is asked, and limits what its answer may do.
"""

import re
from typing import Literal, NamedTuple

from homarus.learning import phrases
from homarus.learning.words import is_question, statements, unquoted
from homarus.store.queue import Turn

Cue = Literal["remember", "standing", "correction", "wish", ""]
_PLAIN_FORMS = str.maketrans(
    "’記請後別幫對錯長從現開遠說給這麼嗎覆", "'记请后别帮对错长从现开远说给这么吗复"
)


class Statement(NamedTuple):
    quote: str
    cue: Cue

    @property
    def text(self) -> str:
        """The statement without "remember that" or "from now on"."""
        text = phrases.LEAD_IN.sub("", phrases.REMEMBER.sub("", self.quote).strip()).strip(
            " ,，:：;；"
        )
        text = re.sub(
            r"(?i)^(?:to |please,? |(?:can|could|would) you (?:please )?)+|吗?[?？]$", "", text
        )
        text = re.sub(r"[,，]\s*([.。!！]?)$", r"\1", text)
        return text[:1].upper() + text[1:] if re.match(r"[a-z]+\b(?![./-]\w)", text) else text


def read(text: str, *, after_reply: bool) -> list[Statement]:
    """The user's own sentences, each with its cue."""
    found: list[Statement] = []
    carried: Cue = ""
    for quote in statements(text):
        statement = Statement(quote, _cue(quote, after_reply))
        if statement.cue in ("remember", "standing") and _is_bare(statement):
            # "Remember this:" speaks of what follows, and "…. Remember that." of what came before.
            if found and not quote.endswith((":", "：")):
                found[-1] = found[-1]._replace(cue=found[-1].cue or statement.cue)
            else:
                carried = statement.cue
        elif (
            found
            and found[-1].cue == "correction"
            and not is_question(quote)
            and statement.cue != "remember"
        ):
            # "Too long. Keep it short." is one correction, and "… Never do that" one instruction.
            cue = "standing" if statement.cue == "standing" else found[-1].cue
            found[-1] = Statement(f"{found[-1].quote} {quote}", cue)
        elif not statement.cue and not is_question(quote):
            found.append(statement._replace(cue=carried))
        else:
            found.append(statement)
    return found


def found_in(turn: Turn) -> set[Cue]:
    return {s.cue for s in read(turn.text, after_reply=bool(turn.previous_reply))} - {""}


def has_cue(text: str, *, after_reply: bool) -> bool:
    return any(statement.cue for statement in read(text, after_reply=after_reply))


def asks_for_skill(text: str) -> bool:
    return any(
        phrases.SAVE_SKILL.search(unquoted(s)) and not phrases.REACTION.search(s)
        for s in statements(text)
    )


def asks_to_forget(text: str) -> str:
    """What the user wants forgotten, or empty."""
    found = phrases.FORGET.match(text.strip()) if len(text) < 300 else None
    return next(filter(None, found.groups())).strip("\"'“”「」") if found else ""


def is_standing(statement: str) -> bool:
    return phrases.STANDING.search(unquoted(statement).translate(_PLAIN_FORMS)) is not None


def _cue(statement: str, after_reply: bool) -> Cue:
    said = unquoted(statement).translate(_PLAIN_FORMS)
    if phrases.WISH.search(said):
        return "wish"
    asks = is_question(statement) and not phrases.POLITE_REQUEST.search(said)
    if phrases.REMEMBER.search(said) and not asks:
        return "remember"
    if phrases.FOR_NOW.search(said) or phrases.ABOUT_OTHERS.search(said):
        return ""
    if phrases.STANDING.search(said) and not asks:
        return "standing"
    if phrases.CORRECTION.search(said) and not (asks and phrases.ASKS_ABOUT_THE_PAST.search(said)):
        return "correction"
    return "correction" if after_reply and phrases.REACTION.search(said) and not asks else ""


def _is_bare(statement: Statement) -> bool:
    return not phrases.FILLER.sub("", statement.text)
