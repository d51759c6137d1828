"""The words that carry a text's content, in the form in which they are compared.

Chinese has no spaces, so it gives single characters and adjacent pairs: a word of any length
then matches without a dictionary.
"""

import re
import unicodedata
from functools import lru_cache

from homarus.text.strings import CJK

LONGEST_TERM = 40

_STOP_WORDS = """a about above after again all also am an and any anything are aren as at be
because been before being both but by bye can cannot could couldn d did didn do does doesn doing
don done during each either else ever for from had hadn has hasn have haven having he hello her
here hers herself hey hi him himself his how i if in into is isn it its itself just let ll m me
might more most much must my myself no nor not of off oh ok okay on once only onto or other our
ours ourselves out over please re really s she should shouldn so some something such t than thank
thanks that the their theirs them themselves then there these they this those through to too until
up us ve very was wasn we were weren what when where whether which while who whom whose why will
with would wouldn wow yeah yes yet you your yours yourself"""
_STOP_PHRASES = """为什么 怎么样 什么 怎么 哪些 哪个 哪里 哪儿 我们 你们 他们 她们 这个 那个
这些 那些 一个 一些 一下 曾经 是否 可以 你好 您好 谢谢 好的 再见 请问 还是 就是 但是 因为 所以
如果 已经"""
_STOP_CHARACTERS = (
    "的了吗呢吧啊呀哦嗯嗨我你您他她它是在和与也都就还又很把被这那有个对过给到不么哪谁"
)
_COMMON_CHARACTERS = frozenset(
    "一人大中上下为来时出会可以要去说到子生能而得于着自之年发后作里用道行所然家种事成方多经法如都同现"
    "当没动面起看定天分进好小部其些主样理心本前开但因只从想实日者意无力长机十第公此已工使情明性知全三"
)
_IRREGULAR = """ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break
broken:break brought:bring built:build came:come caught:catch children:child chose:choose
chosen:choose drank:drink drawn:draw drew:draw driven:drive drove:drive feet:foot fell:fall
felt:feel flew:fly flown:fly forgot:forget found:find gave:give given:give goes:go going:go gone:go
got:get gotten:get grew:grow grown:grow heard:hear held:hold kept:keep knew:know known:know led:lead
lost:lose made:make men:man met:meet paid:pay people:person ran:run rode:ride said:say sang:sing
saw:see seen:see sent:send shot:shoot slept:sleep sold:sell spent:spend spoke:speak spoken:speak
swam:swim taken:take taught:teach thought:think threw:throw told:tell took:take used:use using:use
went:go women:woman won:win wore:wear written:write wrote:write"""

_STOPS = frozenset(_STOP_WORDS.split())
_STOP_PHRASE = "|".join(_STOP_PHRASES.split())
_BASE_FORMS = dict(pair.split(":") for pair in _IRREGULAR.split())


def terms(text: str) -> list[str]:
    """In the order of the text, with repeats."""
    if text.isascii():
        words = re.findall(rf"([a-z0-9]{{1,{LONGEST_TERM}}}(?:\+\+|#)?)[a-z0-9]*", text.lower())
        return list(filter(None, map(_stem, words)))
    found: list[str] = []
    for word in re.findall(r"[^\W_]+(?:\+\+|#)?", _fold(text)):
        found += [_stem(word[:LONGEST_TERM])] if word.isascii() else _mixed_terms(word)
    return list(filter(None, found))


def share_of_terms(text: str, source: str) -> float:
    """How many of the text's terms the source has too, from 0 to 1."""
    own = set(terms(text))
    return len(own & set(terms(source))) / len(own) if own else 0.0


def is_character(term: str) -> bool:
    """One character of Chinese is only part of a word, and so weaker evidence than other terms."""
    return len(term) == 1 and term >= "\u3040"


def strength(term: str) -> float:
    """How much a term says, before the index has counted it: 搬 says more of 搬家 than 家 does."""
    return 0.2 if term in _COMMON_CHARACTERS else 0.6 if is_character(term) else 1


def _fold(text: str) -> str:
    """Without case, width or the accents of Latin letters."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", plain).casefold()


def _mixed_terms(word: str) -> list[str]:
    found: list[str] = []
    word = re.sub(_STOP_PHRASE, " ", word)
    for run, other in re.findall(f"([{CJK}]+)|([^ {CJK}]+)", word):
        if other:
            found.append(_stem(other[:LONGEST_TERM]))
        for n, character in enumerate(run):
            weak = character in _STOP_CHARACTERS
            if not weak:
                found.append(character)
            if n and not (weak and run[n - 1] in _STOP_CHARACTERS):
                found.append(run[n - 1 : n + 1])
    return found


@lru_cache(2**16)
def _stem(word: str) -> str:
    """The same for "move", "moves", "moved" and "moving". It need not be a word."""
    if word in _STOPS:
        return ""
    word = _BASE_FORMS.get(word, word)
    if not (word.isascii() and word.isalpha()):
        return word
    from snowballstemmer import stemmer  # a hook before a tool stems nothing

    stem: str = stemmer("english").stemWord(word)  # a new one, as threads cannot share a stemmer
    # Snowball keeps "allergy" apart from "allergic". In a short word the ending matters: "party".
    return stem.removesuffix("i") if len(stem) > 5 else stem
