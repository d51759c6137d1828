"""Recall's quality, speed and memory, beside plain BM25.

    python benchmarks/recall.py DATA [quality] [unasked] [follow-ups] [speed]

DATA holds `locomo*.json` and `memorybank/`. Quality goes through the command line, with the
default configuration: `homarus import --no-learn FILE`, then `homarus recall - --limit N`.
"""

import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from homarus.recall import search
from homarus.recall.hits import render
from homarus.store.home import Home
from homarus.text.strings import tokens

UNRELATED = [
    "hi", "thanks!", "good morning", "你好", "ok, go on", "What is 17 times 23?",
    "Write a Python function that reverses a linked list.", "Convert 70 Fahrenheit to Celsius.",
    "Explain how TCP handles congestion.", "帮我把这段 SQL 改成左连接",
    "Fix the failing test in parser.rs", "What is the capital of Mongolia?",
]  # fmt: skip


class Store(NamedTuple):
    messages: list[dict]
    units: list[object]
    """For each message, the turn or exchange that the evidence labels count in."""
    questions: list[tuple[str, set]]


def locomo(data):
    """One store a conversation; categories 1 to 4; a photo's caption follows its turn."""
    for sample in json.loads(next(data.glob("locomo*.json")).read_text()):
        talk, store = sample["conversation"], Store([], [], [])
        for session in (key for key in talk if re.fullmatch(r"session_\d+", key)):
            when = datetime.strptime(
                f"{talk[f'{session}_date_time']} Z", "%I:%M %p on %d %B, %Y %z"
            )
            for turn in talk[session]:
                caption = turn.get("blip_caption")
                message = {
                    "role": "user" if turn["speaker"] == talk["speaker_a"] else "assistant",
                    "content": turn["text"] + (f" [photo: {caption}]" if caption else ""),
                    "timestamp": when.replace(tzinfo=None).isoformat(),
                }
                store.messages.append(message | {"name": turn["speaker"], "session": session})
                store.units.append(turn["dia_id"])
        for asked in sample["qa"]:
            evidence = set(re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))) & set(store.units)
            if asked["category"] <= 4 and evidence:
                store.questions.append((asked["question"], evidence))
        yield store


def memorybank(data, english):
    """One store a user, with its questions in English or in Chinese."""
    folder = data / "memorybank"
    labels = json.loads(next(folder.glob("evidence_cn*.json")).read_text())
    translated = (folder / "probing_questions_en.jsonl").read_text().splitlines()
    users = json.loads((folder / "memory_bank_cn.json").read_text())
    for number, (user, about) in enumerate(users.items()):
        store = Store([], [], [])
        exchanges = [(day, said) for day, chat in about["history"].items() for said in chat]
        for position, (day, said) in enumerate(exchanges):
            for role, key in (("user", "query"), ("assistant", "response")):
                message = {"role": role, "content": said[key], "timestamp": day}
                store.messages.append(message | {"session": f"user{number}-{day}"})
                store.units.append((user, position))
        (in_english,) = json.loads(translated[number]).values()
        for label in (label for label in labels if label["user"] == user and label["evidence"]):
            question = in_english[label["i"]] if english else label["question"]
            store.questions.append((question, {(user, n) for n in label["evidence"]}))
        yield store


def pooled(stores):
    return Store(*([x for part in parts for x in part] for parts in zip(*stores, strict=True)))


def run(home, *arguments, stdin=""):
    command = [sys.executable, "-m", "homarus", *map(str, arguments)]
    environment = os.environ | {"HOMARUS_HOME": str(home)}
    done = subprocess.run(command, input=stdin, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def imported(folder, messages, config=""):
    (folder / "chats.jsonl").write_text("\n".join(map(json.dumps, messages)))
    Home(folder / "home").config.path.write_text(config)
    run(folder / "home", "import", "--no-learn", folder / "chats.jsonl")
    return Home(folder / "home").workspace()


def places_of(store, hits):
    place = {(m["session"], m["content"]): n for n, m in enumerate(store.messages)}
    said = [(source.partition("#")[0], text) for source, text in hits]
    return [place[one] for one in said if one in place]  # not an excerpt


def by_homarus(store, config=""):
    with tempfile.TemporaryDirectory() as folder:
        home = imported(Path(folder), store.messages, config).home.root
        questions = "".join(f"{question}\n" for question, _ in store.questions)
        lines = run(home, "recall", "-", "--limit", 100, stdin=questions).split("\n")[:-1]
    return [places_of(store, [(h["source"], h["text"]) for h in json.loads(x)]) for x in lines]


def by_keywords(store):
    return by_homarus(store, '[recall]\nembedder = "off"\n')


def bm25_over(messages):
    """SQLite's own, with its Porter stemmer, as a function from a question to places."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE texts USING fts5 (text, tokenize = porter)")
    database.executemany("INSERT INTO texts VALUES (?)", [(m["content"],) for m in messages])

    def ranked(question):
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        sql = "SELECT rowid - 1 FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT 100"
        return [n for (n,) in database.execute(sql, (words,))]

    return ranked


def by_bm25(store):
    ranked = bm25_over(store.messages)
    return [ranked(question) for question, _ in store.questions]


def within(budget):
    """Lines of the form `[date] Speaker: text`, in rank order, until one does not fit."""

    def cut(store, places):
        room = budget
        for count, message in enumerate(store.messages[place] for place in places):
            line = f"[{message['timestamp'][:10]}] {message['name']}: {message['content']}"
            if (room := room - sum(0.25 if c.isascii() else 1 for c in line)) < 0:
                return places[:count]
        return places

    return cut


def top_five(_, places):
    return places[:5]


def share_found(store, places, evidence):
    return 100 * len({store.units[place] for place in places} & evidence) / len(evidence)


def quality(data):
    budgets = {f"LoCoMo within {n:,} tokens": within(n) for n in (2000, 1000)}
    suites = [
        (list(locomo(data)), budgets),
        ([pooled(memorybank(data, english=False))], {"MemoryBank pooled, top 5": top_five}),
        (list(memorybank(data, english=True)), {"English over Chinese, top 5": top_five}),
    ]
    print(f"{'':32}{'Homarus':>10}{'keywords':>10}{'BM25':>10}")
    for stores, measures in suites:
        scores = defaultdict(lambda: defaultdict(list))
        for method in (by_homarus, by_keywords, by_bm25):
            for store in stores:
                for places, (_, evidence) in zip(method(store), store.questions, strict=True):
                    for name, cut in measures.items():
                        scores[name][method].append(
                            share_found(store, cut(store, places), evidence)
                        )
        for name, methods in scores.items():
            print(f"{name:32}" + "".join(f"{statistics.mean(s):10.1f}" for s in methods.values()))


def unasked(data):
    """What a turn recalls by itself within 2,000 tokens: for questions, and for other messages."""
    found, spent = [], []
    for store in locomo(data):
        with tempfile.TemporaryDirectory() as folder:
            workspace = imported(Path(folder), store.messages)
            for question, evidence in store.questions:
                hits = search.for_turn(workspace, question, 2000)
                places = places_of(store, [(hit.source, hit.text) for hit in hits])
                found.append(share_found(store, places, evidence))
            spent += [tokens(render(search.for_turn(workspace, m, 2000))) for m in UNRELATED]
    print(f"Automatic recall: {statistics.mean(found):.1f} of the LoCoMo evidence")
    print(
        f"Unrelated messages: {statistics.mean(spent):.0f} tokens on average, {max(spent)} at most"
    )


def follow_ups(data):
    """Messages after an exchange about a labelled question, with that exchange and without it."""
    kinds = json.loads((Path(__file__).parent / "data/follow-ups.model-labelled.json").read_text())
    scores = defaultdict(lambda: defaultdict(list))
    for store in [*locomo(data), pooled(memorybank(data, english=False))]:
        with tempfile.TemporaryDirectory() as folder:
            workspace = imported(Path(folder), store.messages)
            for semantic in (True, False):
                for measure, *pair in after_an_exchange(workspace, store, kinds, semantic):
                    scores[measure][semantic].append(pair)
    print(f"{'Without / with the conversation':48}{'Homarus':>14}{'keywords':>14}")
    for measure, modes in scores.items():
        means = ([*map(statistics.mean, zip(*pairs, strict=True))] for pairs in modes.values())
        print(f"{measure:48}" + "".join(f"{a:7.1f} /{b:5.1f}" for a, b in means))


def after_an_exchange(workspace, store, kinds, semantic):
    chance, english = random.Random(1), store.questions[0][0].isascii()
    language = "English" if english else "Chinese"
    reply = "Two things come to mind." if english else "我想到了两件事。"
    pick = {kind: [m for m in said if m.isascii() == english] for kind, said in kinds.items()}

    def both(message, earlier):
        recalled = partial(search.for_turn, workspace, message, 2000, semantic=semantic)
        return recalled(), recalled(earlier=earlier)

    def found(pair, evidence):
        places = (places_of(store, [(hit.source, hit.text) for hit in hits]) for hits in pair)
        return [share_found(store, its, evidence) for its in places]

    for question, evidence in chance.sample(store.questions, 50 if english else 90):
        other, its_evidence = chance.choice(store.questions)
        earlier = [chance.choice(UNRELATED), reply, question, reply]
        pair = both(chance.choice(pick["follow-ups"]), earlier)
        yield f"{language} follow-up: evidence found", *found(pair, evidence)
        yield f"{language} new question: its evidence", *found(both(other, earlier), its_evidence)
        pair = both(chance.choice(pick["new subjects"]), earlier)
        yield f"{language} short new subject: the old evidence", *found(pair, evidence)
        pair = both(chance.choice(pick["pleasantries"]), earlier)
        yield f"{language} pleasantry: recalls anything", *(100 * bool(hits) for hits in pair)


def percentiles(ask, questions):
    """On the clock, and in brackets of processor time, which a busy machine distorts less."""
    ask(questions[-1])
    clock, busy = [], []
    for question in questions:
        start, used = time.perf_counter(), time.process_time()
        ask(question)
        clock.append(1000 * (time.perf_counter() - start))
        busy.append(1000 * (time.process_time() - used))
    cuts = (statistics.quantiles(times, n=20) for times in (clock, busy))
    return "{} ({})".format(*(f"{cut[9]:.0f}/{cut[18]:.0f}" for cut in cuts))


def resident_mib(home, questions):
    """The peak of a whole `recall -` process. Linux reports it in KiB."""
    command = [sys.executable, "-m", "homarus", "recall", "-"]
    environment = os.environ | {"HOMARUS_HOME": str(home)}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:
        for question in questions:
            print(question, file=process.stdin, flush=True)
            process.stdout.readline()
        status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


def speed(data):
    """Both data sets, repeated in conversations of 20 messages. A repeat shares its vector."""
    source = pooled([*locomo(data), *memorybank(data, english=False)])
    questions = [question for question, _ in random.Random(1).sample(source.questions, 200)]
    print(f"{'p50/p95 in ms':16}{'recall':>18}{'each turn':>18}{'BM25':>18}{'MiB':>8}")
    for size in (1000, 10_000, 50_000):
        said = (source.messages[n % len(source.messages)] for n in range(size))
        messages = [message | {"session": f"s{n // 20}"} for n, message in enumerate(said)]
        with tempfile.TemporaryDirectory() as folder:
            space = imported(Path(folder), messages)
            columns = [
                percentiles(lambda q, space=space: search.search(space, q), questions),
                percentiles(lambda q, space=space: search.for_turn(space, q, 2000), questions),
                percentiles(bm25_over(messages), questions),
            ]
            memory = resident_mib(space.home.root, questions)
        print(f"{f'{size:,} messages':16}{''.join(f'{c:>18}' for c in columns)}{memory:8}")


if __name__ == "__main__":
    parts = {"quality": quality, "unasked": unasked, "follow-ups": follow_ups, "speed": speed}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
