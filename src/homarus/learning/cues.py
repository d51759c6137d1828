"""Words that make the runtime learn at once, without waiting for Dream or for a tool call.

A cue only decides that the model is asked, and limits what its answer may do.
"""

import re
from typing import Literal, NamedTuple

from homarus.learning.words import is_question, statements, unquoted
from homarus.store.queue import Turn

Cue = Literal["remember", "standing", "correction", "wish", ""]


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OPENING = (
    r"(?:(?:and|also|oh|ok|okay|so|hey|hi|btw|by the way|please|pls|just|now|one more thing)"
    r"\b[,:]? ){0,4}"
)
_REMEMBER = (
    rf"(?:^|(?<=[,;] )){_OPENING}(?:(?:can|could|will|would) you (?:please )?|I (?:want|need"
    rf"|'d like|would like) you to )?"
    r"(?:remember|memori[sz]e|keep in mind|bear in mind|(?:make a )?note(?= that|:)|take note"
    r"|(?:don'?t|do not|never) forget|for (?:the record|future reference)|FYI)\b"
    r"(?! (?:when|how|what|where|who|why|if|whether|me\b|(?:the|that) (?:time|day)\b))"
    r"(?: (?:that|this|it|the following|these)\b)?(?:,? please)?[:,]?"
    r"|(?:^|(?<=[，,、 ]))(?:对了|另外|还有|请|麻烦|你|帮我|给我|一定|千万|务必|要|得)*"
    r"(?:记住|记好|记一下|记下来?|记着|别忘了|不要忘[记了]|(?<=[请要])记得)(?![了没吗不的])(?:一下"
    r"|这个|这点|这件事|哦|啊)*[：:，,]?"
)
_ALWAYS = r"from now on|from here on(?: out)?|going forward|in (?:the )?future|henceforth"
_LATER = (
    r"(?:^|(?<=[，,、： 你请我得住]))(?:从今以后|从现在(?:开始|起)|从今天(?:开始|起)|今后|往后"
    r"|以后)"
    r"(?!再(?:说|聊|看|谈|讲|议|考虑|弄|搞|做|改|处理|讨论|想|问|研究)|有空|有机会|有时间|会|可能"
    r"|也许|想|打算|的事|见|吧)"
)
_STANDING = _any(
    rf"\b(?:{_ALWAYS})\b",
    rf"(?:^|[,;:] |you (?:should|must) |you to ){_OPENING}(?:always|never)\b(?! (?:mind|again[.!]"
    rf"|been|had|seen|heard|thought|knew|wanted|happy|good|nice|a\b|the\b))",
    r"\b(?:don'?t|do not) ever\b",
    rf"^{_OPENING}(?:whenever|every time|each time|any time) (?:you|I ask|I say|I send|we)\b.*, ?"
    rf"(?!it |I |the |you get)",
    rf"^{_OPENING}(?:stop|quit) (?:using|saying|adding|asking|calling|apologi[sz]ing|putting"
    rf"|starting|ending|giving)\b",
    r"\b(?:in|for) (?:all|every) (?:of )?(?:your )?(?:future )?(?:repl|answer|response|message)",
    r"\b(?:don'?t|do not)\b.*\b(?:any ?more|again)\W*$",
    _LATER,
    r"别再|不要再|不许再|不准再|再也不要|永远(?:不要|别|用|都用)|一律|始终(?:用|使用|保持)|每次"
    r"(?:回答|回复|都要|都用|写)",
)
_FOR_NOW = _any(
    r"\b(?:this time|(?:just )?this once|for now|just for (?:this|today)|for this one|right now)\b",
    r"这次|这回|暂时|就这一次|今天先|先别管|先不[用要]",
)
_CORRECTION = _any(
    r"(?:^|\b(?:that|this|it|answer|reply|response|summary)(?:'s| is| was) |\bstill )(?:way |far "
    r"|much |a bit |still )*"
    r"too (?:long|short|wordy|verbose|formal|casual|vague|technical|detailed|much|many|brief"
    r"|stiff)",
    r"(?:^|\b(?:that|this|it|you)(?:'s|'re| is| are| was| got it| got that) )(?:still )?(?:wrong"
    r"|incorrect|not (?:right|correct|true|what I|how))",
    r"\bI(?:'ve| have| already| just)* (?:told you|said|asked (?:you|for)|meant)\b(?! (?:to (?:my"
    r"|him|her|them)|hi|yes|goodbye))",
    r"\byou (?:forgot|missed|ignored|keep|always|should(?:n'?t| not)? have|didn'?t|did it again"
    r"|were supposed)\b",
    r"^(?:no|nope)[,.!] ?(?!thanks|thank you|problem|worries|need|rush|idea|that's (?:all|it|fine"
    r"|ok)|it's (?:fine|ok)|I'm (?:good|fine|ok|done)|not (?:yet|now|today|really)|nothing|I "
    r"(?:don't|haven't|didn't|have not))\w",
    r"^(?:please )?use [\w.-]+(?: [\w.-]+)?,? (?:not|instead of|rather than) ",
    r"太(?:长|短|啰嗦|罗嗦|正式|官方|复杂|简略|生硬|专业)了?(?:[，,。！!]|$)",
    r"(?:^|你|这|[，,])(?:还是|又|都|个|样)*(?:不对|错了|[说搞写弄记算理解]{1,2}错)",
    r"我(?:不是|都|已经|刚才|早就)*(?:说过|说了|告诉过你|跟你说|说的是|要的是)|说了多少[遍次]|你"
    r"(?:怎么)?又|你忘了|你漏了",
    r"^不是[，,]|^用\s?\S{1,20}\s?[，,]\s?(?:不要|别)用",
)
# These correct only when they follow a reply.
_REACTION = _any(
    rf"(?:^|[,;] ){_OPENING}(?:don'?t|do not|stop|no more|skip the|drop the|cut the|lose the)\b"
    rf"(?! (?:worry|bother|know|think|mind|mention it|have|care|get me|be sorry|understand|there"
    rf"|here|questions))",
    r"^(?:please )?no (?:emojis?|bullets?|bullet points|lists|tables|headings|markdown|jargon"
    r"|preamble|fluff)\b",
    r"^actually\b.*\b(?:not|should|it's|it is)\b|\b(?:a better way|it's better to|next time)\b"
    r"|\byou should\b",
    r"^(?:it's|it is|that's|my|I)\b.{1,80}, not \w|^(?:please )?(?:be (?:more|less|brief|concise)"
    r"|keep (?:it|them|\w+) (?:short|brief|simple))",
    r"(?:^|[，,请你])(?:别|不要)(?!担心|客气|急|着急|紧|介意|了|的|人|在意|闹|管|见怪)",
    r"不是\w{1,20}[，,]\s?而?是|[，,]不是\w|应该(?:是|用|先)|更好的(?:办法|做法|方法)是|下次(?!再"
    r"|吧|见|聊)|(?:简[短洁单]|短|直接)一?点",
)
_WISH = _any(
    r"\bI wish you (?:could|had|would|were)|\b(?:would be|'d be) (?:nice|great|good|useful"
    r"|handy) if you\b",
    r"\bwhy can'?t you\b|\btoo bad you can'?t\b",
    r"(?:要是|如果)你(?:也|还)?(?:能|可以|会).*就好了|真?希望你(?:也|还|以后)?(?:能|可以)"
    r"|可惜你不[能会]",
)
_REMEMBER_WORDS = _any(_REMEMBER)
_LEAD_IN = _any(
    rf"^{_OPENING}(?:{_ALWAYS})\b[,:]?", _LATER + "[，,：:]?", rf",? (?:{_ALWAYS})(?=\W*$)"
)
_POLITE_REQUEST = _any(
    rf"^{_OPENING}(?:(?:{_ALWAYS}),? )?(?:can|could|will|would) you\b", "^以后(?:能不能|可以)"
)
_FILLER = _any(
    r"\b(?:that|this|it|please|ok|okay|for me|for later|things?|a few|two|three)\b",
    r"[\W\d]",
    "[啊哦呀吧这几件事点]",
)
_SAVE_SKILL = _any(
    r"\b(?:save|keep|turn|make) (?:this|that|it)(?: \w+)? (?:as|into) an? (?:new )?skill\b",
    r"(?:存|保存|做|整理|沉淀|变)[为成](?:一个)?\s?(?:技能|skill)",
)
_FORGET = _any(
    rf"^{_OPENING}(?:forget|erase) (?:(?:what I (?:said|told you)|everything|all) )?(?:about "
    rf"|that )?(?!it\b|that\b|this\b)(.{{3,200}}?)[.!]*$",
    r"^(?:请|帮我)*(?:忘[掉记]|忘了(?=我))(?:关于)?(.{2,100}?)(?:这件事|的事|吧)*[。！]*$",
    r"^(?:请|帮我)*把(.{2,100}?)(?:这件事|的事)?忘[掉了]吧?[。！]*$",
)


class Statement(NamedTuple):
    quote: str
    cue: Cue

    @property
    def text(self) -> str:
        """The statement without "remember that" or "from now on"."""
        text = _LEAD_IN.sub("", _REMEMBER_WORDS.sub("", self.quote).strip()).strip(" ,，:：;；")
        text = re.sub(
            r"(?i)^(?:to |please,? |(?:can|could|would) you (?:please )?)+|[?？]$", "", text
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
            if found and not found[-1].cue and not quote.endswith((":", "：")):
                found[-1] = found[-1]._replace(cue=statement.cue)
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
        _SAVE_SKILL.search(unquoted(s)) and not _REACTION.search(s) for s in statements(text)
    )


def asks_to_forget(text: str) -> str:
    """What the user wants forgotten, or empty."""
    found = _FORGET.match(text.strip()) if len(text) < 300 else None
    return next(filter(None, found.groups())).strip("\"'“”「」") if found else ""


def is_standing(statement: str) -> bool:
    return _STANDING.search(unquoted(statement).replace("’", "'")) is not None


def _cue(statement: str, after_reply: bool) -> Cue:
    said = unquoted(statement).replace("’", "'")
    if _WISH.search(said):
        return "wish"
    asks = is_question(statement) and not _POLITE_REQUEST.search(said)
    if _REMEMBER_WORDS.search(said) and not asks:
        return "remember"
    if _FOR_NOW.search(said):
        return ""
    if _STANDING.search(said) and not asks:
        return "standing"
    if _CORRECTION.search(said) and not (
        asks and re.match(r"(?i)what|do you|did|remember|is|还记得", said)
    ):
        return "correction"
    return "correction" if after_reply and _REACTION.search(said) and not asks else ""


def _is_bare(statement: Statement) -> bool:
    return not _FILLER.sub("", statement.text)
