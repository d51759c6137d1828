"""The gateway's start, memory, latency and concurrency, against an instant model. Linux only.

    python benchmarks/gateway.py

The baselines are an empty Starlette app under uvicorn, and `chat -m` with no gateway.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import openai

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fakes.chat_service import eventually
from fakes.feishu import FakeFeishu
from fakes.model import FakeModel
from fakes.telegram import FakeTelegram

from homarus.recall import index
from homarus.store import gateway, queue, records, transcripts
from homarus.store.home import Home

HOMARUS = [sys.executable, "-m", "homarus"]
CONVERSATIONS, TURNS, FACTS = 50, 20, 1000
EMPTY_APP = "import uvicorn, starlette.applications as s; uvicorn.run(s.Starlette(), port=0)"


@contextmanager
def running(command):
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def mebibytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024)


def one_message_seconds():
    times = []
    for number in range(11):
        start = time.perf_counter()
        command = [*HOMARUS, "chat", "-m", f"What did I say about supplier {number}?"]
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return round(statistics.median(times), 3)


def concurrency(found, workspace):
    api = openai.OpenAI(base_url=f"{found.url}/v1", api_key=found.token, max_retries=0)

    def converse(number):
        history = []
        for turn in range(TURNS):
            history.append({"role": "user", "content": f"c{number} t{turn}"})
            answer = api.chat.completions.create(model=workspace.name, messages=history)
            history.append({"role": "assistant", "content": answer.choices[0].message.content})
        return [message["content"] for message in history]

    start = time.perf_counter()
    with ThreadPoolExecutor(CONVERSATIONS) as pool:
        received = list(pool.map(converse, range(CONVERSATIONS)))
    seconds = time.perf_counter() - start
    stored = [
        [message.content for message in transcripts.Transcript(workspace, name).messages()]
        for name in transcripts.sessions(workspace)
    ]
    expected = [
        [f"{prefix}c{number} t{turn}" for turn in range(TURNS) for prefix in ("", "re ")]
        for number in range(CONVERSATIONS)
    ]
    return {
        "seconds": round(seconds, 1),
        "conversations received whole": sum(said in received for said in expected),
        "conversations stored whole": sum(said in stored for said in expected),
        "transcripts": len(stored),
        "turns queued": queue.count(workspace, "pending"),
    }


def measure(home):
    serve, workspace = [*HOMARUS, "serve", "--port", "0"], home.workspace()
    facts = (f"- Supplier {n} delivers part {n * 7} on weekday {n % 5}" for n in range(FACTS))
    (workspace.root / "MEMORY.md").write_text("\n".join(facts))
    index.sync(workspace)
    yield "embedder", index.status(workspace).embedder
    with running([sys.executable, "-c", EMPTY_APP]) as process:
        time.sleep(3)
        yield "empty Starlette app, MiB", mebibytes(process)
    yield "chat -m alone, s", one_message_seconds()
    start = time.perf_counter()
    with running(serve) as process:
        found = eventually(lambda: gateway.find(home))
        yield "ready after, s", round(time.perf_counter() - start, 2)
        time.sleep(3)
        yield "idle, MiB", mebibytes(process)
        yield "chat -m through the gateway, s", one_message_seconds()
        yield "after turns with the embedder, MiB", mebibytes(process)
        yield f"{CONVERSATIONS} x {TURNS} turns", concurrency(found, home.add_agent("crowd"))
        yield "after those, MiB", mebibytes(process)
    for service in (FakeTelegram(), FakeFeishu()):
        home.config.set(f"channels.{service.name}", "base_url", service.url)
        os.environ.update(service.environment)
        with running(serve) as process:
            eventually(lambda s=service: records.outcomes(workspace, f"channel {s.name}"))
            time.sleep(3)
            yield f"idle after adding {service.name}, MiB", mebibytes(process)


if __name__ == "__main__":
    model = FakeModel()
    model.default = lambda request: "re " + request["messages"][-1]["content"].rpartition("\n")[2]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(model.environment(), HOMARUS_HOME=folder)
        for name, value in measure(Home()):
            print(f"{name}: {json.dumps(value)}", flush=True)
