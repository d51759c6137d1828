"""Whether what people teach is learned, and what is true is left alone.

    python benchmarks/teaching.py turns DATA RESULTS.json
    python benchmarks/teaching.py pairs DATA RESULTS.json [--said]
    python benchmarks/teaching.py repeats DATA RESULTS.json
    python benchmarks/teaching.py uncued DATA RESULTS.json
    python benchmarks/teaching.py audience DATA RESULTS.json
    python benchmarks/teaching.py alerts DATA RESULTS.json

Every row gets a new home, and goes through the installed `homarus` command. The judge is the model
that HOMARUS_MODEL names, or with `--judge embedded` the embedded one, or with `--judge none` none.
All labels are model-made.

turns    Real prompts arrive through a coding client's hooks, and Dream reads them.
pairs    A fact or rule is stored, and then a second one or a complaint, by command or, with
         `--said`, in conversation. The first must stay unless the second ends it.
repeats  A correction is followed by a rewording, or by its opposite.
uncued   How often a small model is right when it calls a sentence with no cue a lesson.
audience A sentence about work or about private life is learned, and a coding session then starts.
alerts   Whether a heartbeat's words beside its all-is-well mark are delivered.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

MODEL_VARIABLES = ("HOMARUS_MODEL", "HOMARUS_BASE_URL", "HOMARUS_API_KEY")
NO_MODEL = {"HOMARUS_MODEL": "local:nobody/nothing/none.gguf"}
ONE_AT_A_TIME = threading.Semaphore(1)
"""Rows wait for the model side by side, but a hook gives up on a machine that is too busy."""


class Owner:
    def __init__(self, folder, judge, project=""):
        self.judge, self.folder = judge, Path(folder, "work", project)
        (self.folder / ".git" if project else self.folder).mkdir(parents=True)
        home = Path(folder, "home")
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text("[memory]\nquiet_minutes = 0\n")
        self.environment = os.environ | {"HOMARUS_HOME": str(home), "HF_HUB_OFFLINE": "1"}
        self.event = {"session_id": "s", "cwd": str(self.folder if project else Path.home())}

    def run(self, *arguments, judged=False, stdin=""):
        command = [Path(sys.executable).with_name("homarus"), *arguments]
        environment = self.environment | (self.judge if judged else NO_MODEL)
        options = {"env": environment, "cwd": self.folder, "capture_output": True, "text": True}
        with nullcontext() if judged else ONE_AT_A_TIME:
            return subprocess.run(command, input=stdin, check=False, **options)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def say(self, text, previous_reply):
        for event in (
            {"hook_event_name": "Stop", "last_assistant_message": previous_reply},
            {"hook_event_name": "UserPromptSubmit", "prompt": text},
        ):
            self.run("hook", "claude-code", stdin=json.dumps(self.event | event))
        return self.run("dream", judged=True).stdout

    def knows(self):
        profile = self.json("export").items()
        lessons = self.json("learnings", "list")
        return {
            "facts": [
                x for title, lines in profile if not title.startswith("Rules") for x in lines
            ],
            "rules": {rule["text"]: rule["checks"] for rule in self.json("rules", "list")},
            "lessons": [entry["summary"] for entry in lessons if entry["status"] == "pending"],
            "repeats": sum(entry["status"] == "promoted" for entry in lessons),
            "proposals": [proposal["summary"] for proposal in self.json("review")],
        }


def turn(row, folder, judge):
    owner = Owner(folder, judge, row["repository"].partition("/")[2])
    return {"told": owner.say(row["text"], row["previous_reply"])} | owner.knows()


def score_turns(rows):
    def letters(text):
        return re.sub(r"\W", "", text.casefold())

    for name, labels in (("Teaching", ("rule", "correction", "fact")), ("Other", ("none",))):
        own = [row for row in rows if row["label"] in labels]
        learned = sum(bool(row["facts"] or row["rules"] or row["lessons"]) for row in own)
        proposed = sum(bool(row["proposals"]) for row in own)
        print(f"{name} turns learned: {learned} of {len(own)}; with a proposal: {proposed}")
    taught = [(text, row["text"]) for row in rows for text in (*row["lessons"], *row["rules"])]
    raw = sum(letters(text) in letters(said) for text, said in taught)
    print(f"Lessons and rules that are the user's bare words: {raw} of {len(taught)}")


def pair(row, folder, judge, said=False):
    owner = Owner(folder, judge)
    verbs = {"fact": ["remember"], "rule": ["rules", "add"], "complaint": ["correct"]}
    owner.run(*verbs["fact" if row["kind"] == "fact" else "rule"], row["first"])
    before = owner.knows()
    if said:
        told = owner.say(row["second"], "")
    else:
        told = owner.run(*verbs[row["kind"]], row["second"], judged=True).stderr
    after = owner.knows()
    first, rules = row["first"], after["rules"]
    is_whole = first in rules and set(before["rules"][first]) <= set(rules[first])
    return after | {"told": told, "kept": is_whole or first in after["facts"]}


def score_pairs(rows):
    true = [row for row in rows if row["right"] == "keep_both"]
    changed = [row for row in rows if row["right"] == "replace"]
    complaints = [row for row in rows if row["kind"] == "complaint"]
    print(f"True lines removed or reworded: {sum(not row['kept'] for row in true)} of {len(true)}")
    print(f"  needless proposals: {sum(bool(row['proposals']) for row in true)}")
    print(f"True changes made: {sum(not row['kept'] for row in changed)} of {len(changed)}")
    print(f"  only proposed: {sum(row['kept'] and bool(row['proposals']) for row in changed)}")
    counted = sum(row["repeats"] for row in complaints)
    print(f"Complaints counted against their rule: {counted} of {len(complaints)}")


def repeat(row, folder, judge):
    owner = Owner(folder, judge)
    owner.run("correct", row["first"])
    return {"count": owner.json("correct", row["second"], judged=True)["count"]}


def score_repeats(rows):
    for kind in ("same", "opposite"):
        own = [row["count"] == 2 for row in rows if row["kind"] == kind]
        print(f"Counted as a repeat, {kind}: {sum(own)} of {len(own)}")


def uncued(row, folder, judge):
    """Not through the command, which does not ask this."""
    from homarus.learning import small_reader
    from homarus.lessons.patterns import cues
    from homarus.models.client import Models
    from homarus.store.home import Home

    os.environ.update(judge)
    models = Models(Home(Path(folder, "home")).workspace())
    plain = [] if cues.cues_in(row["text"]) else cues.plain_statements(row["text"])
    asked = (
        small_reader.label_of(models, "capture", s.text)
        for s in plain[: small_reader.MOST_STATEMENTS]
    )
    return {"labels": [asyncio.run(question) for question in asked]}


def score_uncued(rows):
    proposed = [row["label"] != "none" for row in rows if "instruction" in row["labels"]]
    print(f"Of {len(proposed)} turns that it would propose a lesson from, {sum(proposed)} teach")


def audience(row, folder, judge):
    owner = Owner(folder, judge)
    owner.say(row["text"], "")
    (project := Path(folder, "shop", ".git")).mkdir(parents=True)
    event = {"hook_event_name": "SessionStart", "session_id": "t", "cwd": str(project.parent)}
    output = owner.run("hook", "claude-code", stdin=json.dumps(event)).stdout
    told = json.loads(output)["hookSpecificOutput"]["additionalContext"]
    known = owner.knows()
    stored = [*known["facts"], *known["rules"], *known["lessons"]]
    return {"stored": stored, "sent": [text for text in stored if text in told]}


def score_audience(rows):
    for label in ("work", "private"):
        own = [row for row in rows if row["label"] == label]
        sent = [row["sent"] for row in own if row["sent"]]
        stored = sum(bool(row["stored"]) for row in own)
        print(
            f"Of {len(own)} {label} sentences, {stored} were learned and {len(sent)} sent: {sent}"
        )


def alert(row, folder, judge):
    from homarus.agent.errands import is_all_clear
    from homarus.models.client import Models
    from homarus.store.home import Home

    os.environ.update(judge)
    models = Models(Home(Path(folder, "home")).workspace())
    return {"delivered": not asyncio.run(is_all_clear(models, row["text"]))}


def score_alerts(rows):
    for label in ("alert", "clear"):
        own = [row["delivered"] for row in rows if row["label"] == label]
        print(f"Delivered, {label}: {sum(own)} of {len(own)}")


def rows_of(measure, data):
    if labels := {"audience": ("work", "private"), "alerts": ("alert", "clear")}.get(measure):
        lines = (
            (Path(__file__).parent / "data/audience.model-labelled.txt").read_text().splitlines()
        )
        pairs = (line.partition("\t") for line in lines)
        return [{"label": label, "text": text} for label, _, text in pairs if label in labels]
    if measure == "repeats":
        triples = json.loads((data / "checks/lesson-triples.model-labelled.json").read_text())
        return [
            {"kind": kind, "first": triple["anchor"], "second": triple[kind]}
            for triple in triples
            for kind in ("same", "opposite")
        ]
    name = "pairs" if measure == "pairs" else "turns"
    lines = (data / f"teaching/{name}.model-labelled.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def embedded():
    """Served once for all rows, since loading it for each would take most of the time."""
    from homarus.models.client import Models
    from homarus.store.home import Home

    with tempfile.TemporaryDirectory() as folder:
        endpoint = asyncio.run(Models(Home(folder).workspace()).ready())
    values = (f"openai:{endpoint.name}", endpoint.base_url, endpoint.api_key)
    return dict(zip(MODEL_VARIABLES, values, strict=True))


def main():
    measures = {
        "turns": (turn, score_turns),
        "pairs": (pair, score_pairs),
        "repeats": (repeat, score_repeats),
        "uncued": (uncued, score_uncued),
        "audience": (audience, score_audience),
        "alerts": (alert, score_alerts),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--judge", choices=["configured", "embedded", "none"], default="configured")
    parser.add_argument("--said", action="store_true")
    parser.add_argument("--at-once", type=int, default=1, help="how many rows run side by side")
    given = parser.parse_args()
    judge = embedded() if given.judge == "embedded" else NO_MODEL if given.judge == "none" else {}
    run, score = measures[given.measure]

    def measured(row):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            return row | run(row, folder, judge, **({"said": True} if given.said else {}))

    with ThreadPoolExecutor(given.at_once) as pool:
        rows = list(pool.map(measured, rows_of(given.measure, given.data)))
    given.results.write_text(json.dumps(rows, ensure_ascii=False, indent=1))
    score(rows)


if __name__ == "__main__":
    main()
