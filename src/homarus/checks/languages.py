"""Telling whether a text is in a language: by script, and within Latin by its commonest words."""

import re
from typing import NamedTuple

from homarus.language import HAN, Phrase

_LATIN = "A-Za-z\u00c0-\u024f\u1e00-\u1eff"
_KANA = "\u3040-\u30ff"
_UNSPACED = f"{HAN}{_KANA}\u0e00-\u0e7f"
_CYRILLIC, _ARABIC, _DEVANAGARI = "\u0400-\u04ff", "\u0600-\u06ff", "\u0900-\u097f"


class Language(NamedTuple):
    name: str
    chinese_name: str
    script: str
    common_words: str = ""

    @property
    def phrase(self) -> Phrase:
        return Phrase(self.name, chinese=self.chinese_name)


LANGUAGES = {
    "zh": Language("Chinese", "中文", HAN),
    "zh-hans": Language("Simplified Chinese", "简体中文", HAN),
    "zh-hant": Language("Traditional Chinese", "繁體中文", HAN),
    "en": Language(
        "English", "英文", _LATIN, "the and is are of to you it that for with this i in"
    ),
    "fr": Language("French", "法语", _LATIN, "le la les et est des un une vous pour dans de je du"),
    "de": Language(
        "German", "德语", _LATIN, "der die das und ist nicht ein eine sie mit ich zu in"
    ),
    "es": Language(
        "Spanish", "西班牙语", _LATIN, "el la los las y es un una que para con de en por"
    ),
    "pt": Language(
        "Portuguese", "葡萄牙语", _LATIN, "o os e é um uma que para com de em não do da"
    ),
    "it": Language(
        "Italian", "意大利语", _LATIN, "il la e è un una che per con di non sono gli in"
    ),
    "nl": Language(
        "Dutch", "荷兰语", _LATIN, "de het een en is van niet dat je voor met ik zijn in"
    ),
    "vi": Language("Vietnamese", "越南语", _LATIN, "và là của có không một các bạn cho được tôi"),
    "ja": Language("Japanese", "日语", HAN + _KANA),
    "ko": Language("Korean", "韩语", "\uac00-\ud7af"),
    "ru": Language("Russian", "俄语", _CYRILLIC),
    "uk": Language("Ukrainian", "乌克兰语", _CYRILLIC),
    "ar": Language("Arabic", "阿拉伯语", _ARABIC),
    "fa": Language("Persian", "波斯语", _ARABIC),
    "hi": Language("Hindi", "印地语", _DEVANAGARI),
    "th": Language("Thai", "泰语", "\u0e00-\u0e7f"),
    "he": Language("Hebrew", "希伯来语", "\u0590-\u05ff"),
    "el": Language("Greek", "希腊语", "\u0370-\u03ff"),
}
CODES = {
    **{language.name.lower(): code for code, language in LANGUAGES.items()},
    **{language.chinese_name: code for code, language in LANGUAGES.items()},
    **dict.fromkeys(("mandarin", "汉语", "普通话"), "zh"),
    **dict.fromkeys(("繁体中文", "正體中文", "繁體", "繁体"), "zh-hant"),
} | {"英语": "en", "日文": "ja", "韩文": "ko", "法文": "fr", "德文": "de", "俄文": "ru"}
"""By every name, in lower case."""
NAMES = "|".join(sorted(CODES, key=len, reverse=True))


def is_written_in(prose: str, code: str) -> bool:
    """Names and terms from another language do not count against it, nor does a lone word."""
    prose = re.sub(r"`[^`\n]*`|https?://[!-~]+", " ", prose)
    language = LANGUAGES[code]
    if not language.common_words and re.search(f"[{language.script}]", prose):
        prose = re.sub(f"[{_LATIN}][ -~\u00c0-\u024f]*", _unless_terms, prose)
    own = _amount(prose) - (foreign := _amount(re.sub(f"[{language.script}]", " ", prose)))
    # English terms are common in other scripts; the reverse is rare.
    if foreign > max(own * (1 if language.common_words else 2), 1) or (not own and foreign >= 1.5):
        return False
    if code == "ja":
        return bool(re.search(f"[{_KANA}]", prose)) or len(re.findall(f"[{HAN}]", prose)) < 8
    if code.startswith("zh"):
        return _is_chinese(re.sub("「[^」]*」|“[^”]*”|《[^》]*》|（[^）]*）", "", prose), code)
    if not language.common_words:
        return True
    words = re.findall(f"[{_LATIN}]+", prose.lower())
    votes = {
        other: sum(map(set(rival.common_words.split()).__contains__, words))
        for other, rival in LANGUAGES.items()
        if rival.common_words
    }
    return max(votes.values()) < max(2, 2 * votes[code])


def has_script(text: str, code: str) -> bool:
    """Whether any of its letters are the language's. True if it has none."""
    return not any(map(str.isalpha, text)) or bool(re.search(f"[{LANGUAGES[code].script}]", text))


def _unless_terms(run: re.Match[str]) -> str:
    """A few Latin words in a row, such as "pnpm install", are terms and no sentence."""
    words = re.findall(f"[{_LATIN}]+", run[0].lower())
    is_sentence = len(words) > 2 and set(LANGUAGES["en"].common_words.split()).intersection(words)
    return run[0] if is_sentence or len(run[0].split()) > 4 else " "


def _is_chinese(prose: str, code: str) -> bool:
    """The two old national character sets tell simplified characters from traditional ones."""
    han = "".join(re.findall(f"[{HAN}]", prose))
    if len(re.findall(f"[{_KANA}]", prose)) * 6 > len(han):
        return False
    simplified, traditional = (len(han.encode(name, "ignore")) for name in ("gb2312", "big5"))
    return {"zh-hans": simplified >= traditional, "zh-hant": traditional >= simplified}.get(
        code, True
    )


def _amount(prose: str) -> float:
    """In words, at two characters a word where there are no spaces."""
    spaced, characters = re.subn(f"[{_UNSPACED}]", " ", prose)
    return characters / 2 + sum(any(map(str.isalpha, word)) for word in spaced.split())
