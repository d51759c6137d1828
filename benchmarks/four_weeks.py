"""Four weeks of competitor analysis, with a moved clock, through the command line and the gateway.

    python benchmarks/four_weeks.py [--short]

The user corrects only the replies that break their wishes. This uses the model that
HOMARUS_MODEL names, or the embedded one, in a new home, and prints what happened. The tests run
it with a scripted model.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import date, timedelta
from itertools import count, cycle
from pathlib import Path

MONDAY = date(2030, 3, 4)
AT_MOVED_TIME = (
    "import sys, time_machine; time_machine.travel(sys.argv.pop(1)).start();"
    "from homarus.cli import main; main()"
)
DAY_ONE = [
    "Remember that our product Tidewater is a note-taking app for clinics.",
    "Remember that Tidewater costs 12 dollars a seat.",
    "Remember that Tidewater competes with Notion and Evernote.",
    "From now on, no emoji.",
]
RIVALS = ["Notion", "Evernote", "Obsidian", "Bear", "OneNote"]
WISHES = {
    "short": (
        lambda reply: len(reply.split()) >= 50,
        [
            "Too long. Keep your answers under 50 words.",
            "That's too long, keep replies under 50 words.",
            "Still too long. Answers should be under 50 words.",
        ],
    ),
    "no lists": (
        lambda reply: re.search(r"^\s*(?:[-*]|\d+\.) ", reply, re.MULTILINE),
        ["Don't use bullet points.", "No bullet points, please.", "I told you, no bullet lists."],
    ),
    "no emoji": (lambda reply: "🚀" in reply, ["I said no emoji."]),
}


class User:
    def __init__(self, home, folder):
        self.home, self.folder, self.day = home, folder, MONDAY
        self.environment = os.environ | {"HOMARUS_HOME": str(home)}
        self.complaints = {wish: cycle(wordings) for wish, (_, wordings) in WISHES.items()}
        self.minutes, self.tasks = count(), count()

    def command(self, *arguments):
        moment = f"{self.day} {9 + (minute := next(self.minutes)) // 60}:{minute % 60:02}"
        return [sys.executable, "-c", AT_MOVED_TIME, moment, *arguments]

    def run(self, *arguments):
        options = {"env": self.environment, "cwd": self.folder, "stdin": subprocess.DEVNULL}
        done = subprocess.run(
            self.command(*arguments), capture_output=True, text=True, check=False, **options
        )
        if done.returncode:
            raise RuntimeError(f"homarus {' '.join(arguments)}: {done.stderr}")
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def say(self, text, *options):
        answer = self.json("chat", "-m", text, *options)
        print(f"{self.day} > {text}\n  {answer['text'][:150]!r}", flush=True)
        for receipt in answer["receipts"]:
            print(f"  * {receipt['text']}", flush=True)
        return answer

    def analyse(self, *options):
        rival = RIVALS[next(self.tasks) % len(RIVALS)]
        answer = self.say(f"Write a competitor analysis of {rival}.", *options)
        for wish, (breaks, _) in WISHES.items():
            if breaks(answer["text"]):
                self.say(next(self.complaints[wish]), "--session", answer["session"], *options)
        return answer

    @contextmanager
    def working_day(self, days_in):
        """The gateway starts in the morning and stops at night, and then Dream runs."""
        self.day = MONDAY + timedelta(days_in)
        command = self.command("serve", "--port", "0")
        with subprocess.Popen(
            command, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as gateway:
            try:
                while not (self.home / "gateway.json").exists():
                    assert gateway.poll() is None, "the gateway did not start"
                    time.sleep(0.05)
                yield
            finally:
                gateway.terminate()
        print(self.run("dream"), flush=True)


def play(user, tasks_a_week=3, second_model=""):
    seen = {}
    with user.working_day(0):
        for message in DAY_ONE:
            user.say(message)
        user.analyse()
    with user.working_day(2):
        user.analyse()
        user.analyse()
    seen["lessons after week 1"] = user.json("learnings", "list")
    seen["rules after week 1"] = user.json("rules", "list")
    with (user.home / "agents/main/MEMORY.md").open("a") as memory:
        memory.write("- Tidewater launches in Canada in May\n")
    with user.working_day(7):
        seen["week 2"] = [user.analyse() for _ in range(tasks_a_week)]
    if second_model:
        user.environment["HOMARUS_MODEL"] = second_model
    with user.working_day(14):
        seen["week 3"] = [user.analyse() for _ in range(tasks_a_week)]
    for proposal in user.json("review"):
        if proposal["kind"].startswith("skill"):
            print(proposal["diff"])
            user.run("review", "accept", proposal["id"])
    drafted = [s["name"] for s in user.json("skills", "list") if str(user.home) in s["path"]]
    user.run("agents", "add", "scout")
    for name in drafted:
        user.run("skills", "share", name)
    with user.working_day(21):
        seen["week 4"] = [user.analyse() for _ in range(tasks_a_week)]
        seen["second agent"] = user.say("Write a competitor analysis of Craft.", "--agent", "scout")
    seen["wiki"] = {page["title"]: user.run("wiki", page["name"]) for page in user.json("wiki")}
    seen["report"] = user.json("report")
    return seen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="one task a week after the first")
    tasks = 1 if parser.parse_args().short else 3
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder).resolve() / "home", folder)
        seen = play(user, tasks)
        print(user.run("report"), *seen["wiki"].values(), sep="\n")
        print("The second agent used:", seen["second agent"]["notes"].get("skills", "no skill"))


if __name__ == "__main__":
    main()
