"""What a sentence is for and against, as far as code can tell.

Embeddings put a lesson closer to its opposite than to its rewording, and weak models confuse
the two. So a sentence is reduced to signed terms: "use pnpm, not npm" is +pnpm and -npm.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from homarus.lessons.languages import CODES, LANGUAGES
from homarus.lessons.prose import fold
from homarus.store.terms import terms

# Words for one end of a scale, then for the other.
_SCALES = {
    "short": (
        "short shorter shorten brief briefer briefly concise concisely succinct terse brevity"
        " 简短 简洁 精简 简练 短",
        "long longer lengthy detailed verbose wordy rambling ramble 详细 啰嗦 冗长 长",
    ),
    "before": (
        "before first start beginning 之前 前 先 开头",
        "after last end 之后 最后 后 结尾",
    ),
    "formal": ("formal formally 正式", "informal casual casually 随意 口语"),
    "am": ("am morning 早上 上午 早晨", "pm evening night 晚上 下午"),
    "metric": ("metric celsius 公制 摄氏", "imperial fahrenheit 英制 华氏"),
    "tab": ("tab tabs 制表符", "space spaces 空格"),
    "light": ("light 浅色", "dark 深色"),
    "single": ("single 单", "double 双"),
    "upper": ("uppercase 大写", "lowercase 小写"),
    "enable": ("enable enabled 开启 打开", "disable disabled 关闭"),
    "window": ("window 窗", "aisle 过道"),
    "weekend": ("weekend weekends 周末", "weekday weekdays 工作日"),
}
_SYNONYMS = {
    "emoji": "emojis emoticon emoticons smiley smileys 表情符号 表情包 表情",
    "list": "lists bullet bullets bulleted 列表 分点",
    "table": "tables 表格",
    "heading": "headings header headers 标题",
    "like": "likes love loves enjoy enjoys 喜欢 爱",
}
_RIVALS = (
    {"npm", "pnpm", "yarn", "bun"},
    {"pip", "uv", "poetry", "conda"},
    {language.name.lower() for language in LANGUAGES.values()},
)
"""Of each of these, one is used at a time."""
_ALL_RIVALS = set().union(*_RIVALS)
_AGAINST = (
    "not no never don't dont doesn't isn't aren't won't can't cannot shouldn't mustn't didn't stop"
    " stopped avoid without skip omit quit drop less fewer too instead rather"
    " 不要 不用 不准 不许 不能 不再 不必 无需 禁止 避免 去掉 少用 不 别 没 勿 太"
)
# What people say around a correction, the more so each time that they repeat it.
_COMPLAINT = (
    r"(?:don't|do not|never) forget|\bi(?:'ve| have| already| just)* (?:told you|asked you|said)\b"
    r"|\b(?:rewrite|redo)(?: it| that)?(?=\W*$)|\btry again\b|\bhow many times\b"
    r"|^(?:no|ugh|seriously),|别忘[了记]|不要忘[了记]"
    r"|我?(?:都|已经|不是)?(?:跟你)?说[过了]+(?:多少[遍次]了?)?|重写(?:一下)?"
)
_SLOTS = "in at is are use uses to named called for 在 是 叫 用 选"
_EMPTY = """a an the i me my you your we our it its this that that's these those them they user
user's i'm be is are was were been do does did of to in on at for with by as and or so than please
always ever any all every each more much very way really just again anymore now from should must can
will would want need prefer prefers use uses using keep make give put add include write writing
reply replies answer answers respond response responses message messages when bit still also here
fine ok okay allowed welcome project repo 允许 这个 这里 项目 以后
今后 回复 回答 消息 用户 使用 一律 总是 永远 一点 一些 可以 应该 必须 记得 任何 所有 我 你 的 了 请
要 用 都 再 里 中 在 是 把 给 吧 啊 点 些 很 带 加 就 得 也 还 时"""
_TERMS = {
    **{word: (term, 1) for term, words in _SYNONYMS.items() for word in words.split()},
    **{name: (LANGUAGES[code].name.lower(), 1) for name, code in CODES.items()},
    **dict.fromkeys(("hate", "hates", "dislike", "dislikes", "讨厌"), ("like", -1)),
    **{
        word: (scale, sign)
        for scale, ends in _SCALES.items()
        for words, sign in zip(ends, (1, -1), strict=True)
        for word in words.split()
    },
}
_NEGATORS, _STOP_WORDS = set(_AGAINST.split()), set(_EMPTY.split())
_PHRASES = sorted(w for w in {*_TERMS, *_NEGATORS, *_STOP_WORDS} if len(w) > 1 and not w.isascii())
_LETTER = "a-z\u00c0-\u06ff"
_WORD = (
    rf"[{_LETTER}][{_LETTER}0-9]*(?:'[a-z]+|[+#]+)?|\d+(?:[.:]\d+)?"
    rf"|{'|'.join(reversed(_PHRASES))}|特别|别[人的]|\w"
)


class Stance(NamedTuple):
    signs: dict[str, int]
    negated: frozenset[str]
    """The terms that follow a negation."""
    doubled: bool
    """A double negation, as in "never commit without tests", which signs cannot express."""
    words: tuple[str, ...]


@lru_cache(maxsize=4096)
def stance(text: str) -> Stance:
    plain = re.sub(_COMPLAINT, "", fold(text))
    plain = re.sub(
        r"\bno (?:longer|more)\b|\b(?:leave|cut) out\b|\bfree of\b", "not", plain
    ).replace("i am ", "i ")
    signs: dict[str, int] = {}
    negated: set[str] = set()
    doubled = False
    for clause in re.split(
        r"[,;!?。、]|[.:](?!\d)|\bbut\b|\band\b(?= (?:not?|never|don))|而是", plain
    ):
        words = re.findall(_WORD, clause)
        negations = [n for n, word in enumerate(words) if word in _NEGATORS]
        start = negations[0] if negations else len(words)
        doubled |= bool(negations) and negations[-1] - start >= len(negations)
        signs |= dict(_terms(words[:start]))
        denied = _terms(words[start:])
        # "Don't put it last" denies the place, and not the putting.
        on_scale = any(term in _SCALES for term, _ in denied)
        signs |= {t: sign if on_scale and t not in _SCALES else -sign for t, sign in denied}
        negated |= {term for term, _ in denied}
    return Stance(signs, frozenset(negated), doubled, tuple(re.findall(_WORD, plain)))


def subject(text: str) -> frozenset[str]:
    """Equal for any two texts of which `reverses` or `agrees` holds."""
    return frozenset(stance(text).signs.keys() - _ALL_RIVALS)


def agrees(a: str, b: str) -> bool:
    """Whether both are for and against exactly the same things, in the same order."""
    first, second = stance(a), stance(b)
    same = list(first.signs.items()) == list(second.signs.items())
    return same and bool(first.signs) and first.doubled == second.doubled


def reverses(a: str, b: str) -> bool:
    """Whether one is so plainly the reverse of the other that no model need be asked."""
    first, second = stance(a), stance(b)
    extra = first.signs.keys() ^ second.signs.keys()
    if first.doubled or second.doubled or not extra <= _ALL_RIVALS:
        return False
    flipped = _flipped(first, second)
    if flipped and (not extra or any(extra | flipped <= rivals for rivals in _RIVALS)):
        return True
    # "Use pnpm" and "use yarn". Two of them can both be forbidden, though.
    wanted = [_only(x, y) - x.negated for x, y in ((first, second), (second, first))]
    return all(wanted) and any(extra <= rivals for rivals in _RIVALS)


def negates(a: str, b: str) -> bool:
    """Whether one denies what the other says, in nearly the same words."""
    first, second = stance(a), stance(b)
    only_first, only_second = _only(first, second), _only(second, first)
    if first.doubled or second.doubled or (only_first and only_second):
        return False
    extra = only_first | only_second
    denied = extra & (first.negated | second.negated)
    return bool(_flipped(first, second)) and not denied and _size(extra) <= 1


def confirms_opposite(a: str, b: str) -> bool:
    """Whether the words bear out a model's "opposite": by a negation, or by a swapped value."""
    return reverses(a, b) or negates(a, b) or _swaps_value(stance(a), stance(b))


def may_differ(a: str, b: str) -> bool:
    """Whether there is any sign of a reversal, of another subject, or of one detail changed."""
    first, second = stance(a), stance(b)
    only_first, only_second = _only(first, second), _only(second, first)
    shared = first.signs.keys() & second.signs.keys()
    flipped = _flipped(first, second)
    if flipped & _SCALES.keys() or (flipped and _size(shared) >= _size(only_first | only_second)):
        return first.doubled == second.doubled or not (only_first or only_second)
    subjects = {*_SCALES, *_SYNONYMS, *_ALL_RIVALS} - {"before", "like"}
    if only_first & subjects and only_second & subjects and not shared & subjects:
        return True
    if all(any(term[0].isdigit() for term in only) for only in (only_first, only_second)):
        return True
    swapped = only_first and only_second and _same_frame(first, second)
    return bool(swapped) or confirms_opposite(a, b)


def _terms(words: list[str]) -> list[tuple[str, int]]:
    kept = (word for word in words if word not in _STOP_WORDS and word not in _NEGATORS)
    return [_TERMS.get(word) or (_stem(word), 1) for word in kept]


def _stem(word: str) -> str:
    return next(iter(terms(word)), word) if word.isalpha() else word


def _size(found: set[str]) -> float:
    """In words, at two Chinese characters a word."""
    return sum(0.5 if len(term) == 1 and not term.isascii() else 1 for term in found)


def _flipped(a: Stance, b: Stance) -> set[str]:
    return {term for term, sign in a.signs.items() if b.signs.get(term) == -sign}


def _only(a: Stance, b: Stance) -> set[str]:
    return a.signs.keys() - b.signs.keys()


def _same_frame(a: Stance, b: Stance) -> bool:
    """Whether the words that both start and end with are half of the shorter one."""
    x, y = ([w for w in one.words if w not in ("the", "user", "用户", "i", "我")] for one in (a, b))
    shortest = min(len(x), len(y))
    head = next((n for n in range(shortest) if x[n] != y[n]), shortest)
    tail = next((n for n in range(shortest - head) if x[-1 - n] != y[-1 - n]), shortest - head)
    return head + tail >= shortest / 2


def _swaps_value(a: Stance, b: Stance) -> bool:
    """Alike but for a number, or for the name that follows a word such as "in" or "叫"."""
    only_a, only_b = _only(a, b), _only(b, a)
    values = only_a | only_b
    if not (only_a and only_b) or values & (a.negated | b.negated) or _flipped(a, b):
        return False
    if all(term[0].isdigit() for term in values):
        return True
    if max(_size(only_a), _size(only_b)) > 2 or len(only_a) == len(a.signs):
        return False
    # One may be a translation of the other, or on another subject.
    if len({term.isascii() for term in values}) > 1 or values & _SCALES.keys():
        return False
    frames = [_frame(sentence, only) for sentence, only in ((a, only_a), (b, only_b))]
    return frames[0] is not None and frames[0] == frames[1]


def _frame(sentence: Stance, values: set[str]) -> list[str] | None:
    """The sentence's terms with a gap for the value, if that is one run of words in a slot."""
    words = [word for word in sentence.words if word not in ("a", "an", "the")]
    at = [n for n, word in enumerate(words) if any(t in values for t, _ in _terms([word]))]
    if not at[0] or words[at[0] - 1] not in _SLOTS.split() or at[-1] - at[0] >= len(at):
        return None
    before, after = _terms(words[: at[0]]), _terms(words[at[-1] + 1 :])
    return [*(term for term, _ in before), "", *(term for term, _ in after)]
