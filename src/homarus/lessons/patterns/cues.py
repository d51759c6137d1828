"""Cues: the words that have a turn read now, and the few requests that code answers itself."""

import re
from contextlib import suppress
from datetime import date
from typing import Literal, NamedTuple

from homarus.text.quotes import own_words, unquoted
from homarus.text.strings import fold, sentences

LONGEST_PLAIN = 1200
"""In characters. People seldom type more."""
Cue = Literal["remember", "standing", "correction", "wish", ""]
POLITE = r"(?:(?:and|also|ok|okay|now|just|please|(?:can|could|would) you),? |[请你要]|麻烦|帮我)*"
_OPENS = rf"(?:^|(?<=[,;:] )|(?<=[，,：；])){POLITE}"
_REMEMBER = (
    rf"{_OPENS}(?:(?:remember|keep in mind|note(?= that|:))\b(?! (?:when|how|what|where|who|why)\b)"
    r"(?: (?:that|this)\b)?|(?:[记記]住|[记記]一下|[记記]下来?)(?![了没吗不的]))[:,：，]?"
)
_FROM_NOW_ON = (
    r"\b(?:from now on|going forward|in (?:the )?future(?! of))\b[:,]?"
    rf"|{_OPENS}(?:从现在(?:开始|起)|今[后後]|以[后後])(?![再我的有])[，,：]?"
)
_CUES: dict[Cue, str] = {
    "wish": r"\bI wish you\b|要是你.*就好了",
    "remember": _REMEMBER,
    "standing": rf"{_FROM_NOW_ON}|{_OPENS}(?:(?:always|never) (?!mind)\w|[别別]再|不要再|一律)",
    "correction": (
        r"^(?:no|nope), (?!thanks|thank you|keep going)|\b(?:I (?:already )?(?:told you|said)"
        r"|you keep|that's wrong)\b|^(?:that's |it's |still |way )*too \w+(?:[,.!]|$)"
        rf"|{_OPENS}(?:don't|do not|stop) (?!worry|know|think|mind)\w"
        rf"|{_OPENS}(?:不对[，,。！]|错了|不要(?!紧)|[别別](?![担客急人的])|太\w{{1,3}}了)|说过了?|又来了"
    ),
}
_JUST_NOW = r"\b(?:this time|this once|for now)\b|这次|暂时"
_IS_QUESTION = r"[?？]\W*$|[吗嗎呢]\W*$"
_QUESTION_WORD = r"(?i)^\W*(?:what|where|which|who|when|how)\b|什么|怎[么样]|[哪啥谁]|如何"
_FORGET = (
    rf"^{POLITE}(?:forget (?:about |that )?(?!(?:it|that|this|about)\b)|忘掉|忘记(?!了))"
    r"(.{2,200}?)[.!。！]*$"
)
_SAVE_SKILL = (
    r"\b(?:save|keep|turn|make) (?:this|that|it)(?: \w+)? (?:as|into) an? (?:new )?skill\b"
    r"|(?:存|保存|做|整理|沉淀|变)[为成](?:一个)?\s?(?:技能|skill)"
)
NEGATION = (
    r"\b(?:no|not|never|don'?t|stop|without|nobody|can'?t|cannot|prevent|avoid)\b"
    r"|(?<![特分区识级])别|不[要用准许能]|禁止|防止|避免"
)
_INSTRUCTS = (
    r"\b(?:always|never|must|do not|don't|should)\b|^\W*(?:use|prefer|avoid|run|keep)\b"
    r"|必须|禁止|不要|务必"
)
_ABOUT_THE_PAST = (
    r"\b(?:did|earlier|before|last time|remind|you (?:said|told|gave|\w+ed))\b|[过曾]|上次"
    r"|之前|你说|来着"
)
_ABOUT_TIME = (
    r"\b(?:what|which|when|how)\b.{0,40}\b(?:time|date|\w*days?|tomorrow|week|month|year|ago"
    r"|old)\b|几[点号月天]|(?:星期|周)几|什么时[间候]|多久|哪[天年]"
)
_ALLOW_ONCE = r"(?:allow (?:it |that )?once|允许一次|放行一次)[.!。！]?"


class Statement(NamedTuple):
    quote: str
    cue: Cue

    @property
    def text(self) -> str:
        return without_cue(self.quote)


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
        this = Statement(quote, cue_in(piece.strip()))
        asks = is_question(quote) and not this.cue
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
    introduced = cue_in(lead) and not any(map(is_question, own.split("\n")))
    if len(own) > LONGEST_PLAIN or (rest and not introduced):
        return []
    return statements(message)


def cue_in(sentence: str) -> Cue:
    plain = sentence.replace("’", "'")
    cue = next((cue for cue, words in _CUES.items() if re.search(words, plain, re.I)), None)
    if not cue or only_wonders(plain) or re.search(_JUST_NOW, plain, re.I):
        return ""
    return cue


def is_instruction(sentence: str) -> bool:
    """For a paragraph of an instruction file, which the owner is asked about in any case."""
    return bool(cue_in(sentence)) or re.search(_INSTRUCTS, sentence, re.I) is not None


def is_question(sentence: str) -> bool:
    return re.search(_IS_QUESTION, sentence) is not None


def may_ask(message: str) -> bool:
    """People leave question marks out. This only ever widens what a model is shown."""
    return is_question(message) or re.search(_QUESTION_WORD, message) is not None


def only_wonders(sentence: str) -> bool:
    """Whether it is a question, and no polite request."""
    return is_question(sentence) and not re.match(r"(?i)(?:can|could|would) you\b", sentence)


def is_about_the_past(message: str) -> bool:
    """For a small model, which is shown old chats only then."""
    return bool(re.search(_ABOUT_THE_PAST, message, re.I))


def asks_the_time(message: str) -> bool:
    """For a small model, which is told the date only then."""
    return bool(re.search(_ABOUT_TIME, message, re.I))


def without_cue(sentence: str) -> str:
    """The sentence without "remember that" or "from now on". Empty if it says no more."""
    text = re.sub(f"{_REMEMBER}|{_FROM_NOW_ON}", "", sentence, flags=re.I)
    text = re.sub(r"[\s,，]*(?:([.。!！])|[?？]?)$", r"\1", text.strip(" ,，:："))
    if not re.search(r"\w", text):
        return ""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+\b(?![./-]\w)", text) else text


def asks_for_skill(sentence: str) -> bool:
    return bool(re.search(_SAVE_SKILL, sentence, re.I) and not re.search(NEGATION, fold(sentence)))


def asks_to_forget(message: str) -> str:
    """What follows "forget", if the message is no more than that."""
    found = re.match(_FORGET, message.strip(), re.I) if len(message) < 300 else None
    return found[1].strip("\"'“”「」") if found else ""


def allows_once(message: str) -> bool:
    return re.fullmatch(_ALLOW_ONCE, message.strip(), re.I) is not None


def stated_end(text: str) -> str:
    """The day in "until 2027-01-15", or empty."""
    day = r"(\d{4})[-/年](\d{1,2})[-/月](\d{1,2})"
    if found := re.search(rf"(?:\buntil |\btill |直到|截止到|截至) ?{day}", text, re.I):
        with suppress(ValueError):
            return date(*map(int, found.groups())).isoformat()
    return ""
