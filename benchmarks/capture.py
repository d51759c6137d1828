"""Whether turns that teach are noticed, and near misses are not.

    python benchmarks/capture.py

Uses the model that HOMARUS_MODEL names, or the embedded one. Each turn gets a new home and goes
through capture and then, if still queued, Dream. The turns are model-written and
model-labelled, without sight of the code. The baseline learns whenever a keyword appears.
"""

import asyncio
import json
import re
import tempfile
from pathlib import Path

from homarus.learning.capture import capture
from homarus.learning.dream import learn_now
from homarus.lessons import ledger, rules
from homarus.memory import facts
from homarus.models.client import Models
from homarus.store import clock, queue
from homarus.store.home import Home

TURNS = Path(__file__).parent / "data" / "turns.model-labelled.jsonl"
KEYWORDS = re.compile(
    r"(?i)\b(?:remember|from now on|always|never|wrong|don'?t|no)\b|记住|以后|别|不要|错"
)


def learned(workspace):
    found = {
        "correction": ledger.entries(workspace),
        "rule": rules.all_rules(workspace),
        "fact": facts.all_facts(workspace),
    }
    return {kind for kind, entries in found.items() if entries}


async def outcome(row):
    with tempfile.TemporaryDirectory() as folder:
        workspace = Home(folder).workspace()
        reply = {
            "previous_turn": "t-0" * bool(row["previous_reply"]),
            "previous_reply": row["previous_reply"],
        }
        turn = queue.Turn("t-1", "chat", clock.timestamp(), row["user"], **reply)
        queue.add(workspace, [turn])
        await capture(Models(workspace), turn)
        at_once = learned(workspace)
        await learn_now(Models(workspace), queue.pending(workspace))
        return {
            "keywords": KEYWORDS.search(row["user"]),
            "at once": at_once,
            "with Dream": learned(workspace),
        }


def score(rows, way):
    noticed = [row for row in rows if row[way]]
    right = sum(row["label"] != "none" for row in noticed)
    teaching = sum(row["label"] != "none" for row in rows)
    return f"precision {right}/{len(noticed)}, recall {right}/{teaching}"


async def main():
    rows = [json.loads(line) for line in TURNS.read_text("utf-8").splitlines()]
    rows = [row | await outcome(row) for row in rows]
    for way in ("keywords", "at once", "with Dream"):
        print(f"{way}: {score(rows, way)}")
        for language in ("en", "zh"):
            print(f"  {language}: {score([r for r in rows if r['language'] == language], way)}")
    for label in ("correction", "rule", "fact"):
        own = [row["with Dream"] for row in rows if row["label"] == label]
        same_kind = sum(label in kinds for kinds in own)
        print(f"{label}: {sum(map(bool, own))}/{len(own)} noticed, {same_kind} as that")


if __name__ == "__main__":
    asyncio.run(main())
