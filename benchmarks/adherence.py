"""How often a reply breaks a rule: with no memory, with the rule in the prompt, and enforced.

    python benchmarks/adherence.py RESULTS.json [--minutes N] [--reply-tokens N]

It uses the model that HOMARUS_MODEL names, or the embedded one, and goes on from RESULTS.json.
The first draft of the enforced turn is the reply with the rule in the prompt, so the two are
paired. A reply that is delivered with a notice counts as a break.
"""

import argparse
import dataclasses
import json
import tempfile
import time
from pathlib import Path
from unittest import mock

from homarus import Agent
from homarus.checks.prose import Prose
from homarus.learning import owner
from homarus.lessons import checks
from homarus.lessons.guard import Guard
from homarus.lessons.patterns.phrasings import checks_for
from homarus.models.client import Models
from homarus.models.request import CapError

PAIRS = Path(__file__).parent / "data" / "adherence.model-labelled.txt"


def turn(message, rule, reply_tokens):
    """What the user got, and every draft that the model wrote for it."""
    drafts, complete = [], Models.complete

    async def recording(self, request, purpose, **options):
        if purpose not in ("chat", "rewrite"):
            raise CapError("Learning from the turn is not measured here.")
        capped = dataclasses.replace(request, max_tokens=reply_tokens)
        reply = await complete(self, capped, purpose, **options)
        drafts.append(reply.message.content)
        return reply

    with tempfile.TemporaryDirectory() as home, mock.patch.object(Models, "complete", recording):
        agent = Agent(home=home)
        if rule:
            owner.add_rule(agent.workspace, rule, ask_model=False)
            guard = Guard(agent.workspace, message)
            assert guard.has_reply_checks, f"{rule!r} is not checked for {message!r}"
        return {"text": agent.ask(message).text, "drafts": drafts}


def breaks(rule, text):
    return any(checks.fault(check, Prose(text)) for check in checks_for(rule))


def summarise(name, pairs, results):
    bare = [breaks(rule, results[m]["text"]) for rule, m in pairs if m in results]
    ruled = [(rule, results[f"{rule} | {m}"]) for rule, m in pairs if f"{rule} | {m}" in results]
    prompted = [breaks(rule, got["drafts"][0]) for rule, got in ruled]
    noticed = [got["text"].endswith(")]") for _, got in ruled]
    broken = [breaks(rule, got["text"]) for rule, got in ruled]
    print(
        f"{name}: no memory {sum(bare)} of {len(bare)},",
        f"in the prompt {sum(prompted)} of {len(ruled)},",
        f"enforced {sum(map(max, noticed, broken))} of {len(ruled)}",
        f"({sum(b and not n for b, n in zip(broken, noticed, strict=True))} without a notice);",
        f"extra calls {sum(len(got['drafts']) - 1 for _, got in ruled)}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--minutes", type=float, default=1e6, help="stop after about this long")
    parser.add_argument("--reply-tokens", type=int, default=0, help="cap a small model's replies")
    options = parser.parse_args()
    lines = PAIRS.read_text("utf-8").splitlines()
    pairs = [tuple(line.split(" | ")) for line in lines if not line.startswith("#")]
    results = json.loads(options.results.read_bytes()) if options.results.exists() else {}
    deadline = time.monotonic() + options.minutes * 60
    for rule, message in [*pairs, *(("", message) for _, message in pairs)]:
        key = f"{rule} | {message}" if rule else message
        if key not in results and time.monotonic() < deadline:
            results[key] = turn(message, rule, options.reply_tokens)
            options.results.write_text(json.dumps(results, ensure_ascii=False, indent=1), "utf-8")
    repairable = [p for p in pairs if all(c.kind in checks.REPAIRS for c in checks_for(p[0]))]
    summarise("Code can repair", repairable, results)
    summarise("Code cannot repair", [pair for pair in pairs if pair not in repairable], results)
    summarise("All", pairs, results)


if __name__ == "__main__":
    main()
