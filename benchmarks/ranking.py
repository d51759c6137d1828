"""Fits the weights of recall's ranking, and scores them on what they were not fitted to.

    python benchmarks/ranking.py DATA/recall [--preferences HOME] [--homes FOLDER]

Folds are by conversation, user or topic. The even mix adds the standard scores of BM25 and of the
cosine, each for the whole query over all documents. The last lines are `recall/weights.py`'s table.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import recall_suites
from recall import Store, imported, share_found
from recall_fit import Example, fit, mean_terms

from homarus.models import embedder
from homarus.recall import index, nearness, search, vectors
from homarus.recall.candidates import gather
from homarus.recall.database import opened
from homarus.recall.features import Features, described
from homarus.recall.query import analyse
from homarus.store.home import CARDS, Home
from homarus.text.strings import digest
from homarus.text.terms import terms

NAMES = Features._fields
EVEN_MIX = np.array([0.5 * (name in ("keywords", "meaning")) for name in NAMES])
PENALTY = {"question": 0.01, "talk": 0.15}
"""Talk is held nearer to the even mix, because its queries are made up and its labels loose."""
UNUSED = {
    "question": ("best_passage",),
    "talk": ("words", "terms", "phrases", "answers_when", "names_things", "only_asks"),
}


class Asked(NamedTuple):
    suite: recall_suites.Suite
    fold: int
    store: Store
    evidence: set
    places: np.ndarray
    """In the store, of each candidate."""
    even_mix: list[int]
    """The places that the even mix ranks first."""
    example: Example


def workspace_of(store, homes):
    folder = homes / digest(json.dumps(store.messages))
    workspace = Home(folder / "home").workspace()
    chats = [message for message in store.messages if "session" in message]
    if chats and not (folder / "chats.jsonl").exists():
        imported(folder, chats)
    facts = "".join(f"- {m['content']}\n" for m in store.messages if m["role"] == "fact")
    (workspace.root / "MEMORY.md").write_text(facts)
    for cards in (m["content"] for m in store.messages if m["role"] == "cards"):
        (workspace.root / CARDS).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / CARDS).write_text(cards)
    index.sync(workspace)
    return workspace


def places_in(database, store):
    """From a document's number to its place in the store. A request has the place of its fact."""
    place = {
        (m.get("session", "MEMORY.md"), m["content"].strip()): n
        for n, m in enumerate(store.messages)
    }
    sql = """SELECT own.n, coalesce(fact.source, own.source), coalesce(fact.text, own.text)
        FROM documents AS own LEFT JOIN documents AS fact
        ON fact.kind = 'fact' AND fact.id = own.records"""
    return {
        n: place[source.partition("#")[0], text.strip()]
        for n, source, text in database.execute(sql)
    }


def by_even_mix(workspace, database, text, model):
    """Document numbers, best first. Without a model, by BM25 alone."""
    with vectors.loaded(workspace, database) as matrix:
        cosines = matrix.cosines(model.embed_query(text)[None])[0] if model else np.zeros(1)
    words = " OR ".join(f'"{term}"' for term in set(terms(text))) or '""'
    sql = "SELECT rowid, -rank FROM keywords WHERE keywords MATCH ?"
    matched = dict(database.execute(sql, (words,)).fetchall())
    bm25 = np.array([matched.get(n, 0) for n in matrix.numbers])
    scores = sum((x - x.mean()) / (x.std() + 1e-9) for x in (bm25, cosines))
    return [matrix.numbers[row] for row in np.argsort(-scores, kind="stable")]


def ask(suite, homes, *, meaning):
    """Each query of the suite, with the candidates and features that a search would have."""
    weight = suite.weight / sum(len(store.questions) for _, store in suite.stores)
    for fold, store in suite.stores:
        workspace = workspace_of(store, homes)
        model = embedder.load(workspace) if meaning else None
        with opened(workspace) as database:
            place = places_in(database, store)
            for text, evidence in store.questions:
                query, near = analyse(database, text), None
                if model:
                    embedded = nearness.embedded(model, query)
                    near = nearness.measured(workspace, database, query, embedded)
                found = gather(database, query, near, max(search.DEPTH, 2 * suite.limit), ())
                rows = [one.features for one in described(database, query, found, near)]
                places = np.array([place[candidate.n] for candidate in found], int)
                units = [store.units[n] for n in places]
                marks = [[unit == one for unit in units] for one in evidence.intersection(units)]
                features = np.array(rows, float).reshape(-1, len(NAMES))
                example = Example(features, np.array(marks), weight / len(evidence))
                even = [place[n] for n in by_even_mix(workspace, database, text, model)[:200]]
                yield Asked(suite, fold, store, evidence, places, even, example)


def examples(asked):
    return [one.example for one in asked if len(one.example.evidence)]


def held_out(asked, penalty, columns, group_of, start=None):
    """For each query, weights that were fitted without its group; and their mean loss."""
    fitted, loss = {}, []
    for group in sorted(set(map(group_of, asked))):
        rest = examples(one for one in asked if group_of(one) != group)
        fitted[group] = fit(rest, EVEN_MIX, penalty, columns, start)
        own = examples(one for one in asked if group_of(one) == group)
        loss.append(mean_terms(own, fitted[group][columns], columns)[0])
    return [fitted[group_of(one)] for one in asked], np.mean(loss)


def rankings(asked, weights):
    return [
        one.places[np.argsort(-(one.example.features @ its), kind="stable")].tolist()
        for one, its in zip(asked, weights, strict=True)
    ]


def scores(asked, ranked):
    """By suite, the share of evidence found under each of its cuts."""
    shares = {}
    for one, places in zip(asked, ranked, strict=True):
        distinct = list(dict.fromkeys(places))
        row = [
            share_found(one.store, cut(one.store, distinct), one.evidence) for cut in one.suite.cuts
        ]
        shares.setdefault(one.suite.name, []).append(row)
    return {name: np.mean(rows, axis=0) for name, rows in shares.items()}


def by_fold(one):
    return one.fold


def report(title, asked, penalty, columns):
    """Prints the held-out scores, and returns the weights that fit all the data."""
    weights = fit(examples(asked), EVEN_MIX, penalty, columns)
    methods = {
        "even mix": [one.even_mix for one in asked],
        "other folds": rankings(asked, held_out(asked, penalty, columns, by_fold, weights)[0]),
        "other data": rankings(
            asked, held_out(asked, penalty, columns, lambda a: a.suite.data_set)[0]
        ),
        "in sample": rankings(asked, [weights] * len(asked)),
    }
    table = [scores(asked, ranked) for ranked in methods.values()]
    print(f"\n{title:38}{'queries':>8}" + "".join(f"{name:>14}" for name in methods))
    for name in table[0]:
        cells = (" / ".join(f"{share:.1f}" for share in column[name]) for column in table)
        count = sum(one.suite.name == name for one in asked)
        print(f"{name:38}{count:8}" + "".join(f"{cell:>14}" for cell in cells))
    return weights


def ablate(asked, penalty, columns, weights):
    """Prints how the held-out loss and scores change without each feature."""

    def measured(kept):
        fitted, loss = held_out(asked, penalty, kept, by_fold, weights)
        return loss, np.concatenate(list(scores(asked, rankings(asked, fitted)).values()))

    loss, shares = measured(columns)
    print(f"{'Without':18}{'loss':>7}  and each score above, in order")
    for column in columns:
        its_loss, its_shares = measured([other for other in columns if other != column])
        changes = "".join(f"{change:+6.1f}" for change in its_shares - shares)
        print(f"{NAMES[column]:18}{100 * (its_loss / loss - 1):+6.1f}%{changes}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--preferences", type=Path, help="a home that preferences.py has kept")
    parser.add_argument("--homes", type=Path, help="where to keep the homes for the next run")
    given = parser.parse_args()
    kinds = {
        "question": recall_suites.questions(given.data, given.preferences),
        "talk": recall_suites.talk(given.data),
    }
    table = []
    with tempfile.TemporaryDirectory() as folder:
        homes = given.homes or Path(folder)
        for meaning in (True, False):
            for kind, suites in kinds.items():
                asked = [one for suite in suites for one in ask(suite, homes, meaning=meaning)]
                varies = np.any([np.any(one.example.features, axis=0) for one in asked], axis=0)
                columns = [
                    n for n, name in enumerate(NAMES) if varies[n] and name not in UNUSED[kind]
                ]
                title = kind.capitalize() + ("" if meaning else ", by keywords alone")
                table.append(report(title, asked, PENALTY[kind], columns))
                ablate(asked, PENALTY[kind], columns, table[-1])
    print()
    for name, row in zip(NAMES, np.transpose(table).round(2).tolist(), strict=True):
        print(f'    "{name}": {tuple(row)},')


if __name__ == "__main__":
    main()
