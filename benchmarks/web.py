"""How long each page takes with 10,000 facts, 1,000 conversations and 1,000 files, and new.

    python benchmarks/web.py DATA

DATA holds `locomo*.json` (LoCoMo, Maharana et al.), whose turns serve as facts and messages.
Each figure is the whole response of a real `homarus serve`, over loopback, with keyword search.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from itertools import cycle
from pathlib import Path

import httpx2

from homarus import commands
from homarus.recall import index
from homarus.store import clock, evidence, gateway
from homarus.store.home import Home
from homarus.store.messages import Message
from homarus.store.names import new_id
from homarus.store.transcripts import Transcript
from homarus.text import items
from homarus.wiki import pages as wiki

FACTS, CONVERSATIONS, CHANGES, FILES, RUNS = 10_000, 1000, 1000, 1000, 9
PAGES = (
    "chat", "chat?session=chat-0", "chat?session=chat-1&listed=30", "memory", "memory?page=200",
    "memory?tab=profile", "memory?tab=logs", "memory?tab=wiki", "memory?tab=wiki&name=topic-7",
    "memory?q=adoption+agency", "entry?id=f-9000", "lessons", "review", "growth", "history",
    "history?page=20", "skills", "jobs", "health", "chat?q=adoption", "files",
    "file?name=draft-1.md", "rule?id=RULE", "import", "settings", "settings?tab=general",
    "news?since=0",
)  # fmt: skip


def fill(workspace, data):
    samples = json.loads(next(data.rglob("locomo*.json")).read_text())
    talks = (talk for sample in samples for talk in sample["conversation"].values())
    texts = cycle([turn["text"] for talk in talks if isinstance(talk, list) for turn in talk])
    for number in range(CHANGES):
        with workspace.transaction(f"Change {number}") as files:
            files.write(workspace.root / "NOTES.md", str(number))
    lines, steps, logs = ["# Memory"], [], {}
    for number in range(FACTS):
        day, text = (clock.now() - timedelta(days=number % 150)).isoformat(), next(texts)
        lines += [f"\n## Topic {number // 100}\n"] * (number % 100 == 0)
        lines.append(items.render(f"{text} {number}", [("id", f"f-{number}"), ("date", day[:10])]))
        said = evidence.Evidence(text, day, "remember")
        steps.append(
            evidence.TrailStep(f"f-{number}", "added", items.parse(lines[-1])[0].text, said)
        )
        logs.setdefault(day[:10], []).append(items.render(text, [("id", new_id("d"))]))
    with workspace.transaction("Add facts") as files:
        files.write(workspace.root / "MEMORY.md", "\n".join([*lines, ""]))
        evidence.record(files, workspace.root, *steps)
        for day, log in logs.items():
            files.write(workspace.root / "memory" / f"{day}.md", "\n".join(log))
    for number in range(CONVERSATIONS):
        turns = [new_id("t") for _ in range(10 if number else 5000)]
        roles = ("user", "assistant")
        messages = [Message(r, next(texts), t, clock.timestamp()) for t in turns for r in roles]
        Transcript(workspace, f"chat-{number}").append(*messages, title=next(texts)[:60])
    for number in range(30):
        commands.rules.add_rule(workspace, f'Never say "word{number}"')
    for number in range(FILES):
        draft = "\n\n".join(next(texts) for _ in range(50))
        (workspace.work_folder() / f"draft-{number}.md").write_text(draft)
    wiki.compile_pages(workspace)
    index.sync(workspace, embed=False)


def measure(home, pages):
    """For each page, in ms: the first request, the median, and the first after a fact changed."""
    command = [sys.executable, "-m", "homarus", "serve", "--port", "0"]
    environment = os.environ | {"HOMARUS_HOME": str(home.root)}
    rules = commands.rules.list_rules(home.workspace()).value
    server = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
    try:
        link = next(
            found[0] for line in server.stderr if (found := re.search(r"\S+pass=\S+", line))
        )
        with httpx2.Client(
            base_url=gateway.find(home).url, timeout=120, trust_env=False
        ) as browser:
            browser.get(link)

            rule = next((found["id"] for found in rules), "")

            def once(page):
                page = page.replace("RULE", rule)
                started = time.perf_counter()
                browser.get(f"/agents/main/{page}").raise_for_status()
                return (time.perf_counter() - started) * 1000

            found = {p: [once(p), statistics.median(once(p) for _ in range(RUNS))] for p in pages}
            for number, page in enumerate(pages):
                commands.facts.remember(home.workspace(), f"Locker {number} is by the door")
                found[page].append(once(page))
            return found
    finally:
        server.terminate()
        server.wait()


def main(data):
    with tempfile.TemporaryDirectory() as folder:
        new, full = Home(f"{folder}/new"), Home(f"{folder}/full")
        for home in (new, full):
            home.config.set("recall", "embedder", "off")
            home.config.set("model", "name", "local:")  # or the chat would ask for a model
        fill(full.workspace(), data)
        baseline = measure(new, [page for page in PAGES if not re.search("name=|id=", page)])
        print(f"{'ms':32}{'new home':>9}{'first':>8}{'median':>8}{'after a change':>16}")
        for page, (first, median, changed) in measure(full, PAGES).items():
            empty = f"{baseline[page][1]:.0f}" if page in baseline else "-"
            print(f"{page:32}{empty:>9}{first:8.0f}{median:8.0f}{changed:16.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
