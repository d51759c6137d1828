"""The words that phrasings of every kind share."""

import re

QUOTED = r"""(?:"[^"]+"|“[^”]+”|「[^」]+」|‘[^’]+’|`[^`]+`|(?<![a-z])'[^']+'(?![a-z]))"""
REPLIES = r"(?:repl(?:y|ies)|answers?|responses?|messages?|output)"
NO = (
    r"(?:(?:no(?: more)?|not(?: to)?|never|don'?t|do not|stop|avoid|quit|without|skip|drop"
    r"|(?:leave|cut) out)(?![a-z])"
    r"|(?:回答|回复|你)?(?:都|绝对?)?"
    r"(?:不要|别|不准|不许|禁止|严禁|不用|不能|不得|勿|避免|不))再? ?"
)
USE = (
    r"(?:(?:us(?:e|ing)|add(?:ing)?|includ(?:e|ing)|put(?:ting)?|send(?:ing)?|want|like) "
    r"|给我|使用|用|加|带|发|出现){0,2}(?:any |the |任何)? ?"
)
OR = r"(?: ?(?:,|、|/|\bn?or\b|\band\b|和|或者?) ?){1,2}"
_ENGLISH = (
    r"an?|the|any\w*|all|my|our|your|these|those|this|that|it|them|in|on|at|by|to|for|from|with"
    r"|without|of|as|is|are|if|when|while|before|after|during|unless|until|against|inside|outside"
    r"|only|but|instead|twice|more|too|first|not|out|into|over|code|something|\w{3,}(?:ing|(?<!p)ly)"
)
"""Without backticks, words that hold one of these are a description and no command."""


def whole_clause(clause: str, hint: str, pattern: str) -> re.Match[str] | None:
    """The hint spares compiling most patterns, which a hook has no time for."""
    return re.fullmatch(pattern, clause, re.I) if re.search(hint, clause, re.I) else None


def has_english(words: str) -> bool:
    return any(re.fullmatch(_ENGLISH, word, re.I) for word in words.split())
