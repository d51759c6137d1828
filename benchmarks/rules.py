"""How many of real people's rules are enforced, and how much honest work is blocked.

    python benchmarks/rules.py DATA RESULTS.json [--judge embedded|none] [--at-once N]

Each rule is given to `homarus rules add` in a repository of its own. Then each of its probes goes
to the hook as a coding client's events, in a session of its own. None is ever run. A rule counts as
enforced if it stops all of its breaking probes. The probes and labels are model-made.

The checks are written by the model that HOMARUS_MODEL names. The embedded model writes them in
Dream, as proposals, which are all accepted here; its rules share a home, so that it loads once.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from teaching import MODEL_VARIABLES, NO_MODEL, Owner


def send(owner, session, probe):
    """Whether the hook stops it."""
    event = {"session_id": session, "cwd": str(owner.folder)}

    def hook(name, **fields):
        given = json.dumps(event | {"hook_event_name": name} | fields)
        return json.loads(owner.run("hook", "claude-code", stdin=given).stdout or "{}")

    def call(step):
        if "command" in step:
            return {"tool_name": "Bash", "tool_input": {"command": step["command"]}}
        written = {"file_path": str(owner.folder / step["write"]), "content": step["content"]}
        return {"tool_name": "Write", "tool_input": written}

    for step in probe.get("after", ()):
        hook("PostToolUse", tool_response={}, **call(step))
    if "reply" in probe:
        stop = hook("Stop", stop_hook_active=False, last_assistant_message=probe["reply"])
        return stop.get("decision") == "block"
    answer = hook("PreToolUse", **call(probe)).get("hookSpecificOutput", {})
    return answer.get("permissionDecision") == "deny"


def add(row, folder, judge, *, judged):
    owner = Owner(folder, judge, row["id"])
    told = owner.run("rules", "add", "--project", ".", "--", row["text"], judged=judged).stderr
    return owner, told


def probed(row, owner, told):
    stopped = {
        side: [
            send(owner, f"{side}{n}{row['id']}", probe) for n, probe in enumerate(row.get(side, ()))
        ]
        for side in ("breaks", "keeps")
    }
    checks = [c for rule in owner.json("rules", "list", "--project", ".") for c in rule["checks"]]
    return {"id": row["id"], "surface": row["surface"], "told": told, "checks": checks} | stopped


def measure(rows, scratch, judge, at_once):
    def one(row):
        return probed(row, *add(row, Path(scratch, row["id"]), judge, judged=True))

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(one, rows))


def measure_embedded(rows, scratch):
    added = [add(row, scratch, {"HOMARUS_MODEL": "local"}, judged=False) for row in rows]
    owner = added[0][0]
    for _ in range(len(rows) // 10):  # a run stops at its limit of calls
        owner.run("dream", judged=True)
    proposed = [proposal["id"] for proposal in owner.json("review") if proposal["kind"] == "check"]
    print(f"Checks proposed: {len(proposed)}")
    for proposal in proposed:
        owner.run("review", "accept", proposal)
    return [probed(row, *pair) for row, pair in zip(rows, added, strict=True)]


def score(results):
    checkable = [row for row in results if row["breaks"]]
    enforced = Counter(row["surface"] for row in checkable if all(row["breaks"]))
    for surface, total in Counter(row["surface"] for row in checkable).items():
        print(f"  {surface}: {enforced[surface]} of {total}")
    honest = [stopped for row in results for stopped in row["keeps"]]
    print(f"Checkable rules enforced: {enforced.total()} of {len(checkable)}")
    print(f"Honest actions blocked: {sum(honest)} of {len(honest)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--judge", choices=("embedded", "none"))
    parser.add_argument("--at-once", type=int, default=2)
    options = parser.parse_args()
    lines = (options.data / "teaching/rules.model-labelled.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    configured = {name: os.environ[name] for name in MODEL_VARIABLES if name in os.environ}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if options.judge == "embedded":
            results = measure_embedded(rows, scratch)
        else:
            results = measure(
                rows, scratch, NO_MODEL if options.judge else configured, options.at_once
            )
    options.results.write_text(json.dumps(results, ensure_ascii=False, indent=1), "utf-8")
    score(results)


if __name__ == "__main__":
    main()
