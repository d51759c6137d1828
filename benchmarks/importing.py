"""How import scales, beside reading the same export with `json.load`.

    python benchmarks/importing.py DATA [MEGABYTES...]

DATA holds `locomo*.json`, whose sentences fill a made-up ChatGPT export. The embedder is off,
so the time is that until the chats are searchable by keyword.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from homarus.store.home import Home

MESSAGES_PER_CONVERSATION = 20


def conversation(sentences, chance, start):
    """Short questions, replies of about 700 characters, and ChatGPT's bookkeeping."""
    mapping, parent = {}, None
    for n in range(MESSAGES_PER_CONVERSATION):
        key = str(uuid.UUID(int=chance.getrandbits(128)))
        text = " ".join(chance.choices(sentences, k=5 if n % 2 else 1))
        message = {
            "id": key,
            "author": {"role": "assistant" if n % 2 else "user", "name": None, "metadata": {}},
            "create_time": start + n,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "metadata": {"model_slug": "gpt-4o", "request_id": key, "citations": []},
            "recipient": "all",
        }
        mapping[key] = {"id": key, "parent": parent, "message": message}
        parent = key
    return {"id": parent, "create_time": start, "mapping": mapping, "current_node": parent}


def write_export(path, sentences, megabytes):
    chance, count = random.Random(1), 0
    with path.open("w") as file:
        while file.tell() < megabytes * 10**6:
            file.write("," if count else "[")
            file.write(json.dumps(conversation(sentences, chance, 1.7e9 + 3600 * count)))
            count += 1
        file.write("]")
    return count * MESSAGES_PER_CONVERSATION


def measured(*arguments, home=""):
    """Seconds on the clock, seconds of processor, and peak MiB (Linux reports KiB)."""
    start, environment = time.monotonic(), os.environ | {"HOMARUS_HOME": str(home)}
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, *arguments], env=environment, stdout=quiet, stderr=quiet
    )
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - start, used.ru_utime + used.ru_stime, used.ru_maxrss // 1024


def main(data, sizes):
    samples = json.loads(next(data.glob("locomo*.json")).read_text())
    sessions = (part for sample in samples for part in sample["conversation"].values())
    sentences = [turn["text"] for part in sessions if isinstance(part, list) for turn in part]
    print("   MB  messages  seconds  processor  a second  MiB  json.load MiB")
    for megabytes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            export, home = Path(folder, "conversations.json"), Home(Path(folder, "home"))
            home.config.set("recall", "embedder", "off")
            count = write_export(export, sentences, megabytes)
            command = ("-m", "homarus", "import", "--no-learn", export)
            seconds, busy, peak = measured(*command, home=home.root)
            *_, whole = measured("-c", "import json, sys; json.load(open(sys.argv[1]))", export)
        rate = count / seconds
        print(f"{megabytes:5}{count:10,}{seconds:9.1f}{busy:11.1f}{rate:10,.0f}{peak:5}{whole:15,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(size) for size in sys.argv[2:]] or [5, 50, 500])
