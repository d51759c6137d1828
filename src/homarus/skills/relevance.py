"""Which skills bear on a message: by name, by trigger words and by meaning."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Sequence

from homarus.lessons.patterns import cues
from homarus.models import embedder
from homarus.recall.shortlist import vectors
from homarus.skills.catalog import Skill
from homarus.store.home import Workspace
from homarus.text.quotes import own_words
from homarus.text.strings import clip, one_line, sentences
from homarus.text.terms import is_character, terms

QUERY_TOKENS = 250
CANDIDATES = 3
KEYWORD_WEIGHT = 0.25
CLEAR_MEANING = 0.65
SAME_MEANING = 0.76
"""The cosines from which a request fits a whole description, and one name or trigger."""
TRIGGERS_COMPARED = 6
GIST_TOKENS = 40


def ranked(workspace: Workspace, message: str, skills: Sequence[Skill], limit: int) -> list[Skill]:
    """Those that the message names or triggers, then the rest by relevance."""
    if not skills:
        return []
    query = clip(message, QUERY_TOKENS)
    folded = query.casefold()
    scores = _keyword_scores(query, skills)
    if cosines := _cosines(workspace, message, [*map(_profile, skills)]):
        scores = [c + KEYWORD_WEIGHT * score for c, score in zip(cosines, scores, strict=True)]
    order = heapq.nlargest(limit, (n for n, s in enumerate(scores) if s > 0), scores.__getitem__)
    place = {index: position for position, index in enumerate(order)}
    called = [n for n, skill in enumerate(skills) if _phrase_in(folded, skill)]
    called.sort(key=lambda n: place.get(n, limit))
    chosen = dict.fromkeys([*called[: limit // 2 + 1], *order])
    return [skills[n] for n in chosen][:limit]


def clear_match(workspace: Workspace, message: str, best: Sequence[Skill]) -> Skill | None:
    """Of ranked skills, the one that is surely for this request. Its material does not count.

    A miss costs little, as a model with tools sees the description and can load the skill.
    """
    candidates = best[:CANDIDATES]
    request = gist(message) if candidates else ""
    if not request or cues.only_wonders(request):
        return None
    folded = request.casefold()
    phrase, skill = max(((_phrase_in(folded, s), s) for s in candidates), key=lambda p: len(p[0]))
    if phrase and _is_specific(phrase, skill, request):
        return skill
    # A message with no material has its vector already, from the ranking.
    query = message if len(message) <= len(request) + 2 else request
    cosines = _cosines(workspace, query, [*map(_profile, candidates)])
    nearest = candidates[cosines.index(max(cosines))] if cosines else skill
    # A drafted skill's triggers are the owner's own words for the task, however few.
    if nearest.header.private and _has_words_of(request, nearest):
        return nearest
    if not cosines or _names_a_sibling(request, nearest):
        return None
    if max(cosines) >= CLEAR_MEANING:
        return nearest
    to_phrases = _cosines(workspace, query, _phrases(nearest)[:TRIGGERS_COMPARED])
    return nearest if max(to_phrases, default=0) >= SAME_MEANING else None


def gist(message: str) -> str:
    """The words before any material: the first sentence that was typed, up to a colon."""
    opening = (re.split("[:：]", one)[0] for one in sentences(own_words(message)[:1000]))
    return clip(one_line(next(filter(terms, opening), "")).rstrip(".。；"), GIST_TOKENS)


def invoked(message: str, skills: Sequence[Skill]) -> Skill | None:
    """The skill that the message asks for by name: `$NAME`, "the NAME skill" or "NAME 技能"."""
    folded = clip(message, QUERY_TOKENS).casefold()
    for skill in (skill for skill in skills if skill.name.casefold() in folded):
        name = re.escape(skill.name.casefold())
        labelled = rf"{name} ?(?:skill|技能)|(?:skill|技能) ?{name}"
        asked = rf"\${name}|(?:use|with|run|用)(?: the)? ?(?:{labelled})"
        if re.search(rf"(?:{asked})(?![a-z0-9-])", folded):
            return skill
    return None


def _cosines(workspace: Workspace, text: str, others: list[str]) -> list[float]:
    """Empty without the embedder."""
    model, rows = embedder.load(workspace), vectors(workspace, others)
    if model is None or rows is None:
        return []
    # Not by `@`, whose threads cost more than they save on a busy machine.
    return list((rows * model.embed_query(text)).sum(axis=1).tolist())


def _keyword_scores(query: str, skills: Sequence[Skill]) -> list[float]:
    """From 0 towards 1, by the rarity of the terms that each skill shares with the query."""
    asked = set(terms(query))
    shared = [asked.intersection(skill.header.terms.split()) for skill in skills]
    weights = {
        term: math.log(1 + len(skills) / count)
        / math.log(1 + len(skills))
        / (1 + 2 * is_character(term))
        for term, count in Counter(term for found in shared for term in found).items()
    }
    return [math.tanh(sum(weights[term] for term in found) / 2) if found else 0 for found in shared]


def _profile(skill: Skill) -> str:
    return " ".join([f"{skill.name.replace('-', ' ')}:", skill.description, *skill.header.triggers])


def _phrases(skill: Skill) -> list[str]:
    return [skill.name.replace("-", " "), *skill.header.triggers]


def _phrase_in(folded: str, skill: Skill) -> str:
    """The longest of its name and triggers that the text holds, as whole words."""
    found = ""
    for phrase in map(str.casefold, (skill.name, *_phrases(skill))):
        if len(phrase) > max(len(found), 1) and phrase in folded:
            before = "(?<![a-z0-9])" if phrase[0].isascii() else ""
            after = "s?(?![a-z0-9])" if phrase[-1].isascii() else ""
            found = phrase if re.search(before + re.escape(phrase) + after, folded) else found
    return found


def _is_specific(phrase: str, skill: Skill, request: str) -> bool:
    """One word, such as "research" or "代码", is too common, unless it is a trigger and much of
    the request.
    """
    if len(re.findall("[a-z0-9]+|[^ -~]{1,2}", phrase)) > 1:
        return True
    return phrase in map(str.casefold, skill.header.triggers) and len(request) <= 4 * len(phrase)


def _has_words_of(request: str, skill: Skill) -> bool:
    """Those of one trigger, in any order and form: "a meal plan" has those of "plan my meals"."""
    asked = set(terms(request))
    for trigger in skill.header.triggers:
        own = set(terms(trigger))
        # A pair of Chinese characters may straddle two words, so one of the pairs is enough.
        pairs = {term for term in own if not term.isascii() and not is_character(term)}
        if own and own - pairs <= asked and (pairs & asked or not pairs):
            return True
    return False


def _names_a_sibling(request: str, skill: Skill) -> bool:
    """ "Monthly report" is near "weekly report" in meaning, and has half of its words."""
    asked = set(terms(request))
    own = [set(terms(phrase)) for phrase in _phrases(skill)]
    return any(words & asked for words in own) and not any(
        words and words <= asked for words in own
    )
