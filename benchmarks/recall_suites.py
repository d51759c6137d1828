"""Stores and labelled queries for `ranking.py`, made from LoCoMo, MemoryBank and PrefEval.

Talk is always cut from messages that are not in the store which it is asked of.
"""

import json
import random
import re
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from recall import Store, locomo, memorybank, pooled, within

from homarus.store.home import CARDS

FOLDS = 5
PREFERENCES_A_TOPIC = 15


class Suite(NamedTuple):
    name: str
    data_set: str
    cuts: list[Callable]
    """Each takes a store and its ranked places, and keeps those that count."""
    stores: list[tuple[int, Store]]
    """With the fold of each. Folds may share their messages, but never a question."""
    weight: float = 1
    """Its part in the fit."""
    limit: int = 10
    """How many hits it asks for."""


def top(count):
    return lambda _, places: places[:count]


def asking(store, questions):
    return store._replace(questions=list(questions))


def conversations(store):
    """The places of each conversation's messages."""
    places = range(len(store.messages))
    return [list(run) for _, run in groupby(places, lambda n: store.messages[n]["session"])]


def only(store, places):
    """Those messages, and the questions that they answer in full."""
    units = [store.units[n] for n in places]
    held = set(units)
    answered = [(query, evidence) for query, evidence in store.questions if evidence <= held]
    return Store([store.messages[n] for n in places], units, answered)


def as_notes(store, chance):
    """Each unit as one message of the owner's, in no order: neighbours have nothing in common."""
    notes = {}
    for unit, message in zip(store.units, store.messages, strict=True):
        before = notes[unit]["content"] + " " if unit in notes else ""
        content = before + message["content"]
        notes[unit] = message | {"role": "user", "name": "", "session": "notes", "content": content}
    units = chance.sample(list(notes), len(notes))
    return Store([notes[unit] for unit in units], units, store.questions)


def as_facts(store):
    """Each turn as a fact, with who said it."""
    facts = [fact(" ".join(f"{m['name']}: {m['content']}".split())) for m in store.messages]
    return Store(facts, store.units, store.questions[::3])


def spoken(messages, store, chance):
    """On one line: bare, with speakers, or also with a date of the store's that says nothing."""
    style = chance.randrange(3)
    lines = [
        f"{message.get('name') or message['role']}: " * bool(style) + message["content"]
        for message in messages
    ]
    day = [f"[{chance.choice(store.messages)['timestamp'][:10]}]"] if style == 2 else []
    return " ".join([*day, *lines]).replace("\n", " ")


def in_talk(store, questions, talks, chance, *, buried):
    """Each question after some turns of talk and, if `buried`, before one or two more."""
    asked = []
    for question, evidence in questions:
        talk = chance.choice([talk for talk in talks if len(talk) >= 4])
        count = chance.randint(3, min(len(talk), 6))
        start = chance.randint(0, len(talk) - count)
        turns = talk[start : start + count]
        at = count - chance.randint(1, 2) * buried
        turns.insert(at, turns[at - 2] | {"content": question})
        asked.append((spoken(turns, store, chance), evidence))
    return asking(store, asked)


def split(store, share):
    """The earlier conversations as a store, and the messages of each later one."""
    runs = conversations(store)
    cut = round(share * len(runs))
    earlier = only(store, [n for run in runs[:cut] for n in run])
    return earlier, [[store.messages[n] for n in run] for run in runs[cut:]]


def returning(store, share, chance):
    """Later talk that returns to a subject: the two hold evidence for the same question."""
    earlier, _ = split(store, share)
    held, questions = set(earlier.units), []
    for run in conversations(store):
        for at, place in enumerate(run):
            unit = store.units[place]
            linked = {u for _, evidence in store.questions if unit in evidence for u in evidence}
            if unit not in held and linked & held:
                turns = run[max(at - chance.randint(1, 3), 0) : at + chance.randint(1, 3)]
                talk = spoken([store.messages[n] for n in turns], earlier, chance)
                questions.append((talk, linked & held))
    return asking(earlier, questions)


def continued(store, start, chance):
    """Two exchanges of each conversation are stored, and the turns after them ask for them."""
    kept, questions = [], []
    for run in conversations(store):
        kept += (stored := run[start : start + 4])
        if len(rest := run[start + 4 :]) >= 3:
            talk = [store.messages[n] for n in rest[: chance.randint(3, 7)]]
            questions.append((spoken(talk, store, chance), {store.units[n] for n in stored}))
    return asking(only(store, kept), questions)


def reversed_roles(store, chance):
    """The questions are stored as notes, and a stretch of talk asks for those that it bears on."""
    notes = dict(store.questions)
    day = {"timestamp": store.messages[0]["timestamp"], "role": "user", "session": "notes"}
    questions = []
    for run in conversations(store):
        for start in range(0, len(run) - 3, 4):
            turns = run[start : start + chance.randint(4, 8)]
            said = {store.units[n] for n in turns}
            if about := {note for note, evidence in notes.items() if evidence & said}:
                questions.append((spoken([store.messages[n] for n in turns], store, chance), about))
    return Store([day | {"content": note} for note in notes], list(notes), questions)


def lengthened(store):
    """Every six turns as one message, which is longer than the embedder reads at once."""
    messages, units, unit_of = [], [], {}
    for run in conversations(store):
        for start in range(0, len(run), 6):
            turns = run[start : start + 6]
            content = " ".join(store.messages[n]["content"] for n in turns)
            role = ("user", "assistant")[start // 6 % 2]
            messages.append(
                store.messages[turns[0]] | {"content": content, "role": role, "name": ""}
            )
            unit_of |= {store.units[n]: len(units) for n in turns}
            units.append(len(units))
    asked = [(query, {*map(unit_of.get, evidence)}) for query, evidence in store.questions[::3]]
    return Store(messages, units, asked)


def half_remembered(store, count, chance):
    """Searches for a known message by a few characters or words from within it."""
    questions = []
    for n in chance.sample(range(len(store.messages)), count):
        text = store.messages[n]["content"]
        phrases = re.findall(r"[a-zA-Z]{5,} [a-zA-Z]{5,}|[\u4e00-\u9fff]{4}", text)
        alone = [p for p in phrases if sum(p in m["content"] for m in store.messages) == 1]
        if alone:
            questions.append((chance.choice(alone), {store.units[n]}))
    return asking(store, questions)


def together(stores):
    """One store of them all, asked fold by fold."""
    whole = pooled(stores)
    return [(n % FOLDS, asking(whole, store.questions)) for n, store in enumerate(stores)]


def apart(stores):
    return [(n % FOLDS, store) for n, store in enumerate(stores)]


def fact(text):
    return {"role": "fact", "content": text, "timestamp": "2023-01-01"}


def prefeval(data, start):
    """One store a topic, of facts."""
    for path in sorted((data / "prefeval").glob("*.json")):
        rows = json.loads(path.read_text())[start : start + PREFERENCES_A_TOPIC]
        facts = [row["preference"] for row in rows]
        yield Store(
            [*map(fact, facts)], facts, [(row["question"], {row["preference"]}) for row in rows]
        )


def carded(data, home):
    """The preferences of a home that `preferences.py` kept, with a model's requests for them."""
    root = home / "agents" / "main"
    lines = (root / "MEMORY.md").read_text().splitlines()
    facts = [line[2:] for line in lines if line.startswith("- ")]
    messages = [*map(fact, facts), {"role": "cards", "content": (root / CARDS).read_text()}]
    store = Store(messages, [*facts, None], [])
    for number, path in enumerate(sorted((data / "prefeval").glob("*.json"))):
        rows = {" ".join(row["preference"].split()): row for row in json.loads(path.read_text())}
        asked = [(rows[one]["question"], {one}) for one in facts if one in rows]
        yield number % FOLDS, asking(store, asked)


def among_facts(chats, topics):
    """Each conversation beside all the preferences, asked about it and about two topics."""
    for chat, one, other in zip(chats, topics[:FOLDS], topics[FOLDS:], strict=True):
        asked = [*chat.questions[::3], *one.questions, *other.questions]
        yield asking(pooled([chat, *topics]), asked)


def questions(data, home):
    chance = random.Random(1)
    english, chinese = list(locomo(data)), list(memorybank(data, english=False))
    topics = list(prefeval(data, 0))
    preferences = [*together(topics), *together(list(prefeval(data, PREFERENCES_A_TOPIC)))]
    notes = as_notes(pooled(chinese), chance)
    mixed = among_facts(english, topics)
    cards = list(carded(data, home)) if home else []
    long = [*map(lengthened, english)]
    known = [half_remembered(store, 30, chance) for store in (*english, *long, *chinese[:FOLDS])]
    budgets = [within(2000), within(1000)]
    suites = [
        Suite("LoCoMo, 2,000 / 1,000 tokens", "LoCoMo", budgets, apart(english), 7, 100),
        Suite("LoCoMo as long messages, top 5", "LoCoMo", [top(5)], apart(long), 0.5),
        Suite("LoCoMo as facts, top 10", "LoCoMo", [top(10)], apart(map(as_facts, english)), 0.5),
        Suite("A phrase of a known message, first", "LoCoMo", [top(1)], apart(known), 0.5),
        Suite("MemoryBank pooled, top 5", "MemoryBank", [top(5)], together(chinese), 0.5),
        Suite("The same as shuffled notes, top 5", "MemoryBank", [top(5)],
              [(fold, asking(notes, store.questions)) for fold, store in apart(chinese)], 0.5),
        Suite("English over Chinese, top 5", "MemoryBank", [top(5)],
              apart(memorybank(data, english=True)), 0.5),
        Suite("PrefEval, top 10", "PrefEval", [top(10)], preferences, 0.5),
        Suite("Facts among chats, top 10", "PrefEval", [top(10)], apart(mixed)),
        Suite("PrefEval with cards, top 10", "PrefEval", [top(10)], cards, 1.5),
    ]  # fmt: skip
    return [suite for suite in suites if suite.stores]


def talk(data):
    chance = random.Random(2)
    english, chinese = list(locomo(data)), list(memorybank(data, english=False))
    suites = []
    halves = [split(store, 0.7) for store in english]
    for name, buried in (("ends in", False), ("buries", True)):
        stores = [
            in_talk(store, store.questions[buried::3], later, chance, buried=buried)
            for store, later in halves
        ]
        suites.append(
            Suite(f"English talk {name} a question", "LoCoMo", [top(10)], apart(stores), 0.3)
        )
        stores = []
        for fold in range(FOLDS):
            # The users of the next fold do the talking, and are left out of the store.
            talkers = chinese[(fold + 1) % FOLDS :: FOLDS]
            store = pooled([user for user in chinese if user not in talkers])
            asked = pooled(chinese[fold::FOLDS]).questions
            _, later = split(pooled(talkers), 0)
            stores.append(in_talk(store, asked, later, chance, buried=buried))
        name = f"Chinese talk {name} a question"
        suites.append(Suite(name, "MemoryBank", [top(10)], apart(stores), 0.3))
    mixed = among_facts([store for store, _ in halves], list(prefeval(data, 0)))
    stores = [
        in_talk(store, store.questions[::2], later, chance, buried=False)
        for store, (_, later) in zip(mixed, halves, strict=True)
    ]
    suites.append(
        Suite("Talk ends in one, facts among chats", "PrefEval", [top(10)], apart(stores), 0.3)
    )
    returns = [
        (fold, returning(store, share, chance))
        for fold, store in apart(english)
        for share in (0.4, 0.7)
    ]
    going_on = [[continued(store, start, chance) for store in chinese] for start in (0, 2)]
    over_notes = []
    for stores in going_on:
        notes = as_notes(pooled(stores), chance)
        over_notes += [(fold, asking(notes, store.questions)) for fold, store in apart(stores)]
    noted = [reversed_roles(store, chance) for store in english]
    return [
        *suites,
        Suite("English talk returns to a subject", "LoCoMo", [top(10)], returns, 2),
        Suite("The same, over shuffled notes", "LoCoMo", [top(10)],
              [(fold, as_notes(store, chance)) for fold, store in returns]),
        Suite("Chinese talk goes on", "MemoryBank", [top(10)],
              [pair for stores in going_on for pair in together(stores)]),
        Suite("That, over shuffled notes", "MemoryBank", [top(10)], over_notes, 3),
        Suite("English talk, notes on it, top 5", "LoCoMo", [top(5)],
              apart(asking(store, store.questions[::3]) for store in noted)),
        Suite("Chinese talk, notes on it, top 5", "MemoryBank", [top(5)],
              together([reversed_roles(store, chance) for store in chinese]), 2),
    ]  # fmt: skip
