"""A long text reaches the model in parts, and none of it is lost on the way."""

import base64
import re

import pytest
from fakes.disk import everything
from fakes.documents import docx, pdf
from fakes.model import call, text_of
from gateway.test_api import client_of, say, user

KEY = "sk-Ab3dEfGh1jKlMnOpQrStUvWx"
LONG = {
    "lines": "".join(f"Line {n} of the pump manual.\n" for n in range(3000)),
    "chinese": "".join(f"第{n}条：水泵每周加一次油🦞。" for n in range(2000)),
    "one-line": "".join(f"{n:x}," for n in range(16_000)),
}
MANUAL = docx(*LONG["lines"].splitlines(), "The spare key is in the boathouse.")


def address_in(request):
    return re.search(r"attachment:[^\"]+", text_of(request))[0]


def file_part(name, data):
    url = f"data:application/pdf;base64,{base64.b64encode(data).decode()}"
    return {"type": "file", "file": {"filename": name, "file_data": url}}


@pytest.mark.parametrize("window", [4096, 128_000])
@pytest.mark.parametrize("kind", LONG)
def test_an_attachment_is_read_to_its_end(homarus, home, model, reader, scratch, kind, window):
    home.config.set("model", "window", window)
    text = LONG[kind][: window * 2]
    (scratch / "long.txt").write_text(text)
    parts = reader()
    assert homarus("chat", "-m", "Read it", "-a", "long.txt").stdout == "Read.\n"
    assert "".join(parts) == text and len(parts) > 1


@pytest.mark.parametrize("kind", LONG)
def test_a_file_is_read_to_its_end(homarus, model, reader, scratch, kind):
    (scratch / "long.docx").write_bytes(docx(LONG[kind].replace("\n", " ")))
    parts = reader()
    model.script(call("read_file", path="long.docx"))
    homarus.say("Read it")
    assert "".join(parts) == LONG[kind].replace("\n", " ").strip() and len(parts) > 2


def test_a_secret_is_redacted_before_a_text_is_cut(homarus, model, reader, scratch):
    (scratch / "keys.txt").write_text(f"{KEY},password:\n" * 3000 + f"{KEY}," * 3000)
    parts = reader()
    model.script(call("read_file", path="keys.txt"))
    homarus.say("Read it")
    assert not re.search("Ab3|UvWx", "".join(parts)) and "".join(parts).count(",") == 6000


def test_a_large_pdf_is_downloaded_whole_and_once(homarus, model, reader, publish):
    pages = [f"Page {n} says to oil the pump.\n" * 40 for n in range(1, 61)]
    url, visits = publish(pdf(*pages[:-1], pages[-1] + " " * 2**21))
    parts = reader()
    model.script(call("web_fetch", url=url))
    homarus.say(f"Read {url}")
    assert "".join(parts).count("oil the pump") == 2400 and len(parts) > 2 and len(visits) == 1


def test_a_download_says_where_it_stops(use, publish):
    assert "only its first 3 MiB" in use("web_fetch", url=publish(b"x " * 2**21, "text/plain")[0])
    url, _ = publish(pdf("Tides"), **{"content-length": str(2**30)})
    assert f"{url} is over the limit for a document (100 MiB)" in use("web_fetch", url=url)
    url, _ = publish(b"Only words", "application/pdf", "/a.pdf")
    assert use("web_fetch", url=url).endswith("\nOnly words")
    assert "image/png, not text" in use("web_fetch", url=publish(b"\x89PNG\0", "image/png")[0])


def test_a_short_file_is_sent_whole_beside_long_ones(homarus, home, model, scratch):
    home.config.set("model", "window", 128_000)
    names = ["a.txt", "b.txt", "short.txt"]
    for name, text in zip(names, [LONG["lines"], LONG["chinese"], "All of it."], strict=True):
        (scratch / name).write_text(text)
    homarus("chat", "-m", "Compare", *(f"--attach={name}" for name in names))
    sent = model.chats[-1]["messages"][-1]["content"]
    assert sent.count("Read on with") == 2 and sent.endswith("All of it.\n</file>")
    assert 40_000 < len(sent.encode()) < 50_000


def test_a_later_turn_finds_a_passage_even_after_compaction(homarus, model, scratch):
    (scratch / "manual.docx").write_bytes(MANUAL)
    homarus("chat", "-m", "Keep this", "-a", "manual.docx", "-s", "s")
    (scratch / "manual.docx").unlink()
    homarus.say("One", "Two", "/compact", session="s")
    assert any("[attached: manual.docx]" in text_of(asked) for asked in model.questions)
    model.script(
        call("search_files", query="Spare Key", path="manual.docx"),
        call("read_file", path="manual.docx", line=6001),
        call("read_file", path="manual.docx", line=9000),
    )
    homarus.say("Where is the key?", session="s")
    found, read, past = (m["content"] for m in model.chats[-1]["messages"] if m["role"] == "tool")
    assert found == f"manual.docx:6001: {read}" and "boathouse" in read and "Past the end" in past


def test_only_its_own_conversation_and_agent_can_read_an_attachment(
    homarus, model, scratch, chat, pair
):
    homarus("agents", "add", "coach")
    (scratch / "manual.docx").write_bytes(MANUAL)
    homarus("chat", "-m", "Keep this", "-a", "manual.docx", "-s", "s")
    address = address_in(model.chats[-1])

    def gets_it(ask, *first, tool="read_file", place="path"):
        model.requests.clear()
        model.script(*first, call(tool, **{place: address}, offset=len(LONG["lines"])))
        ask()
        results = [m["content"] for r in model.chats for m in r["messages"] if m["role"] == "tool"]
        assert results
        return any("boathouse" in result for result in results)

    def in_group():
        chat.say(chat.OWNER, "Read on", group=True)
        chat.read(chat.GROUP)

    pair(chat.OWNER, group=True)
    assert not gets_it(in_group, tool="web_fetch", place="url")
    assert not gets_it(lambda: homarus.say("Read on", session="other"))
    assert not gets_it(
        lambda: homarus.say("Go", session="s"), call("spawn", task="Go", agent="coach")
    )
    assert gets_it(lambda: homarus.say("Go", session="s"), call("spawn", task="Go"))


def test_a_group_reads_on_in_its_own_attachment(chat, pair, model, reader):
    pair(chat.OWNER, group=True)
    parts = reader()
    chat.say(chat.OWNER, "Read it", group=True, file=("manual.docx", MANUAL))
    assert chat.read(chat.GROUP).text == "Read."
    assert "".join(parts).count("pump manual") == 3000
    assert "read_file" not in str(model.chats[-1]["tools"])


@pytest.mark.parametrize("edited", [False, True])
def test_an_api_client_reads_on_in_a_later_turn(served, model, reader, edited):
    client, first = client_of(served), user([file_part("manual.docx", MANUAL)])
    reply = say(client, first)
    parts = reader()
    history = [first, {"role": "assistant", "content": "Edited." if edited else reply}]
    assert say(client, *history, user("Read on")) == "Read."
    assert "".join(parts).endswith("boathouse.") and "".join(parts).count("pump manual") == 3000


def test_what_is_kept_is_redacted_and_can_be_forgotten(homarus, home, model, scratch):
    last = ["The Nightjar plan starts in May.", f"The key is {KEY}"]
    (scratch / "manual.docx").write_bytes(docx(*LONG["lines"].splitlines(), *last))
    homarus("chat", "-m", "Keep this", "-a", "manual.docx")
    assert "Nightjar" not in text_of(model.chats[-1])
    assert "Nightjar" in everything(home) and KEY not in everything(home)
    assert "no trace" in homarus("forget", "Nightjar", "--all", "--yes").stdout
    assert "Nightjar" not in everything(home)
