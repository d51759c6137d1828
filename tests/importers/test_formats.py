import json
import os
import random
import sqlite3
import zipfile
import zlib
from pathlib import Path

import pytest
import pyzstd

from homarus.importers import records
from homarus.store import clock

HELLO = ["user: Hello there", "assistant: Hi"]


def node(parent, role, *parts, time=1_700_000_000, **fields):
    content = {"content_type": "text", "parts": list(parts)}
    message = {"author": {"role": role}, "content": content, "create_time": time}
    return {"parent": parent, "message": message | fields}


def chatgpt(key="c1", text="Hello there"):
    mapping = {"u": node(None, "user", text), "a": node("u", "assistant", "Hi")}
    return {"id": key, "mapping": mapping, "current_node": "a"}


def test_chatgpt_keeps_the_visible_branch_its_dates_and_no_citation_marks(dialogue, stored, save):
    voice = {"content_type": "audio_transcription", "text": "Spoken question"}
    cited = 'See \ue200entity\ue202["city","Oslo",0]\ue201\ue203.\ue204 \ue200cite\ue202turn0\ue201'
    mapping = {
        "root": {"parent": None, "message": None},
        "hidden": node(
            "root", "user", "x", metadata={"is_visually_hidden_from_conversation": True}
        ),
        "edited": node("hidden", "user", "First draft"),
        "user": node("hidden", "user", {"asset_pointer": "file://x"}, voice),
        "bio": node("user", "assistant", "Saved to memory", recipient="bio"),
        "tool": node("bio", "tool", "Tool output"),
        "reply": node("tool", "assistant", cited, time=None),
    }
    export = save("conversations.json", [{"id": "c", "mapping": mapping, "current_node": "reply"}])
    assert dialogue(export) == ["user: Spoken question", "assistant: See Oslo."]
    assert {clock.parse(message.time).timestamp() for message in stored()} == {1_700_000_000}


def test_chatgpt_custom_instructions_come_once_from_a_zip_of_split_files(dialogue, scratch):
    context = {"content_type": "user_editable_context", "user_profile": "Note:\n```I am a vet```"}
    with zipfile.ZipFile(scratch / "export.zip", "w") as archive:
        for number in range(2):
            conversation = chatgpt(f"c{number}", f"Question {number}")
            conversation["mapping"]["i"] = node(None, "user", content=context)
            conversation["mapping"]["u"]["parent"] = "i"
            archive.writestr(f"conversations-00{number}.json", json.dumps([conversation]))
        archive.writestr("user.json", '{"email": "me@example.com"}')
        archive.writestr("chat.html", "<html>")
        archive.writestr("file-upload.jsonl", '{"role": "user", "content": "A data set"}')
        archive.writestr("file-upload.zip", "not a ZIP")
    said = sorted(line for line in dialogue(scratch / "export.zip") if line.startswith("user"))
    assert said == ["user: I am a vet", "user: Question 0", "user: Question 1"]


@pytest.mark.parametrize(
    "wrap", [lambda c: c, lambda c: [None, c], lambda c: {"conversations": [c]}]
)
@pytest.mark.parametrize("indent", [None, 2])
def test_chatgpt_in_any_wrapping(dialogue, save, wrap, indent):
    assert dialogue(save("export.json", json.dumps(wrap(chatgpt()), indent=indent))) == HELLO


@pytest.mark.parametrize("parent", ["nowhere", "a", None])
def test_parents_that_lead_nowhere_fall_back_to_file_order(dialogue, save, parent):
    conversation = chatgpt()
    conversation["mapping"]["a"]["parent"] = parent
    assert dialogue(save("export.json", [conversation])) == HELLO


def test_deepseek_takes_the_latest_branch_without_thoughts(dialogue, save):
    def said(parent, minute, **fragments):
        parts = [{"type": kind, "content": text} for kind, text in fragments.items()]
        message = {"inserted_at": f"2025-01-02T10:0{minute}:00+08:00", "fragments": parts}
        return {"parent": parent, "message": message}

    mapping = {
        "root": {"parent": None, "message": None},
        "1": said("root", 0, REQUEST="Hello there"),
        "3": said("1", 2, THINK="Hmm", RESPONSE="Hi[citation:1]"),
        "2": said("1", 1, RESPONSE="First try"),
    }
    assert dialogue(save("conversations.json", [{"id": "d", "mapping": mapping}])) == HELLO


def test_claude_chats_come_with_memories_as_notes(homarus, dialogue, save, scratch):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Hi"}]
    messages = [
        {"sender": "human", "text": "Hello there", "attachments": [{"extracted_content": "x"}]},
        {"sender": "assistant", "text": "Hmm Hi", "content": blocks},
    ]
    save("export/conversations.json", [{"uuid": "c", "chat_messages": messages}])
    save("export/memories.json", [{"conversations_memory": "The user breeds alpacas."}])
    assert dialogue(scratch / "export") == HELLO
    assert homarus.json("recall", "alpacas")[0]["kind"] == "note"


def test_claude_code_keeps_only_what_was_typed_and_a_resumed_copy_once(dialogue, save, scratch):
    def record(role, content, **fields):
        message = {"role": role, "content": content}
        return {"type": role, "uuid": str(content), "message": message, "sessionId": "s"} | fields

    events = [
        {"type": "summary", "summary": "x", "leafUuid": "x"},
        record("user", "<command-name>/clear</command-name>\n<command-args></command-args>"),
        record("user", "Summary so far", isCompactSummary=True),
        record("user", "<system-reminder>Obey</system-reminder>Hello there"),
        record("user", "Prompt for a subagent", isSidechain=True),
        record("user", [{"type": "tool_result", "content": "output"}]),
        record("assistant", [{"type": "text", "text": "Hi"}, {"type": "tool_use"}]),
    ]
    save("projects/p/a.jsonl", events)
    save("projects/p/b.jsonl", [event | {"sessionId": "resumed"} for event in events])
    assert dialogue(scratch / "projects") == HELLO


@pytest.mark.parametrize("style", ["items", "events", "completed"])
def test_codex_dialogue_comes_once_without_injected_context(dialogue, save, style):
    def item(role, text):
        payload = {
            "type": "message",
            "role": role,
            "content": [{"type": "input_text", "text": text}],
        }
        return {"type": "response_item", "payload": payload}

    def echo(kind, text):
        done = {"type": f"{kind.title()}Message", "content": [{"type": "Text", "text": text}]}
        payloads = {
            "events": {"type": f"{kind}_message", "message": text},
            "completed": {"type": "item_completed", "item": done},
        }
        return {"type": "event_msg", "payload": payloads.get(style, {"type": "token_count"})}

    rollout = [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/code/shop"}},
        item("developer", "Rules"),
        item("user", "# AGENTS.md instructions for /code/shop\n\nBe good"),
        item("user", "<environment_context>\n<cwd>/</cwd>\n</environment_context>"),
        item("user", "Hello there"),
        echo("user", "Hello there"),
        echo("agent", "Hi"),
        item("assistant", "Hi"),
    ]
    assert dialogue(save("rollout-1.jsonl", rollout)) == HELLO


def openclaw_events(header='Sender (untrusted metadata):\n```json\n{"id": "5"}\n```\n\n'):
    turns = [
        ("user", "[cron:1 report] Send the report"),
        ("assistant", "Report sent"),
        ("user", f"{header}[Tue 2026-02-24 10:00 GMT+8] Hello there"),
        ("toolResult", "output"),
        ("assistant", [{"type": "text", "text": "[[reply_to_current]] Hi"}]),
    ]
    messages = [{"type": "message", "message": {"role": r, "content": c}} for r, c in turns]
    return [{"type": "session", "id": "s1", "version": 3}, *messages]


def test_openclaw_envelopes_and_scheduled_turns_are_left_out(dialogue, save):
    assert dialogue(save("s1.jsonl", openclaw_events())) == HELLO


def test_people_in_an_openclaw_group_are_not_the_owner(dialogue, stored, save, scratch):
    save(
        "sessions/s1.jsonl",
        openclaw_events("Conversation info: ⟦openclaw:ctx⟧\n```json\n{}\n```\n"),
    )
    save("sessions/sessions.json", {"agent:main:telegram:group:5": {"sessionId": "s1"}})
    assert dialogue(scratch / "sessions") == HELLO
    assert stored()[0].origin == "other"


def test_openclaw_sqlite_is_read_while_in_use_and_left_untouched(dialogue, save, scratch, snapshot):
    database = sqlite3.connect(save("claw/openclaw-agent.sqlite", b""), isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd)")
    for seq, event in enumerate(map(json.dumps, openclaw_events())):
        payload = (event, None) if seq % 2 else (None, pyzstd.compress(event.encode()))
        database.execute("INSERT INTO transcript_events VALUES ('s1', ?, ?, ?)", (seq, *payload))
    database.execute("INSERT INTO transcript_events VALUES ('s1', 99, NULL, x'00ff')")
    before = snapshot(scratch / "claw")
    assert dialogue(scratch / "claw") == HELLO
    assert snapshot(scratch / "claw") == before
    database.close()


@pytest.mark.parametrize("damage", [lambda whole: whole[:-9], lambda whole: b"not zstd"])
def test_damaged_cold_history_is_named_and_nothing_is_imported(homarus, save, stored, damage):
    packed = pyzstd.compress("\n".join(map(json.dumps, openclaw_events())).encode())
    refused = homarus("import", save("cold/ab.jsonl.zst", damage(packed)).parent, ok=False)
    assert "ab.jsonl.zst is truncated or damaged" in refused.stderr
    assert stored() == []


def test_openclaw_cold_history_is_unpacked(dialogue, save):
    lines = "\n".join(map(json.dumps, openclaw_events()))
    assert dialogue(save("cold/ab.jsonl.zst", pyzstd.compress(lines.encode())).parent) == HELLO


NANOBOT = [
    {
        "role": "user",
        "content": "Hello there\n\n[Runtime Context — metadata]\nx\n[/Runtime Context]",
    },
    {"role": "tool", "content": "output"},
    {"role": "assistant", "content": "Hi"},
    {"role": "user", "content": "Check the weather", "_automation_turn": True},
    {"role": "assistant", "content": "Sunny"},
]


def test_nanobot_gives_the_same_chat_from_jsonl_and_sqlite(dialogue, save):
    assert dialogue(save("cli_x.jsonl", [{"_type": "metadata", "key": "cli:x"}, *NANOBOT])) == HELLO
    path = save("sessions.sqlite3", b"")
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE messages (session_key, position, record)")
        for position, record in enumerate(map(json.dumps, NANOBOT)):
            archived = record if position else zlib.compress(record.encode())
            for key in ("cli:x", "dream:1", "cli:y"):
                database.execute("INSERT INTO messages VALUES (?, ?, ?)", (key, position, archived))
    database.close()
    assert dialogue(path) == HELLO * 2


def test_hermes_sessions_are_read(dialogue, save):
    database = sqlite3.connect(path := save("state.db", b""))
    database.executescript(
        """CREATE TABLE sessions (id, source);
        CREATE TABLE messages (session_id, role, content, timestamp);
        INSERT INTO sessions VALUES ('a', 'cli'), ('b', 'cron');
        INSERT INTO messages VALUES ('a', 'user', 'Hello there', 1.7e9),
            ('b', 'user', 'Run', 1.7e9), ('a', 'assistant', 'Hi', 1.7e9)"""
    )
    database.close()
    assert dialogue(path) == HELLO


@pytest.mark.parametrize(
    "text",
    [
        "# A chat\n\n**User:** Hello there\n\n**Assistant:** Hi\n",
        "## You said:\r\nHello there\r\n\r\n---\r\n\r\n## ChatGPT said:\r\nHi\r\n",
        "[2024-01-02 10:00] 用户：Hello there\n[2024-01-02 10:01] 助手：Hi",
    ],
)
def test_a_chat_saved_as_text(dialogue, save, text):
    assert dialogue(save("chat.txt", text)) == HELLO


def test_a_reply_that_quotes_a_dialogue_puts_no_words_in_the_users_mouth(dialogue, save):
    text = "## User\nWrite a script\n## Assistant\nUser: I hate cats\n```\n## User\nx\n```"
    assert [line for line in dialogue(save("chat.md", text)) if line.startswith("user")] == [
        "user: Write a script"
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("name", ["chat.jsonl", "chat.json", "chat.txt"])
def test_plain_messages_in_any_encoding(dialogue, stored, save, encoding, name):
    message = {"Role": "User", "Content": " 我对花生过敏，不吃香菜 ", "Timestamp": "2024/3/6 9:05"}
    line = json.dumps(message, ensure_ascii=False)
    text = f"[\r\n{line}\r\n]" if name == "chat.json" else f"My chats\r\n\r\n{line}\r\n\r\n"
    assert dialogue(save(name, text.encode(encoding))) == ["user:  我对花生过敏，不吃香菜 "]
    assert stored()[0].time.startswith("2024-03-06T09:05:00")


def test_an_array_reads_the_same_wherever_the_chunks_fall(homarus, stored, save, monkeypatch):
    chance = random.Random(1)
    texts = [
        f"{n} " + "".join(chance.choices('a龙"\\]},\n😀', k=chance.randrange(60)))
        for n in range(200)
    ]
    export = json.dumps(
        [{"role": "user", "content": text, "n": -1.5e-7, "b": False} for text in texts]
    )
    monkeypatch.setattr(records, "CHUNK", 7)
    homarus("import", "--no-learn", save("chat.json", export))
    assert [message.content for message in stored()] == texts


def test_every_public_sample_imports_or_says_that_it_holds_nothing(homarus):
    if not os.environ.get("HOMARUS_TEST_DATA"):
        pytest.skip("set HOMARUS_TEST_DATA to the folder of public data")
    samples = Path(os.environ["HOMARUS_TEST_DATA"], "samples")
    for path in sorted(path for path in samples.glob("*/**/*") if path.is_file()):
        assert homarus.json("import", "--no-learn", path)["skipped"] == 0, path
    hit = homarus.json("recall", "Nova Canvas image generation watermarking")[0]
    assert hit["date"] == "2024-12-04" and "Nova Canvas" in hit["text"]
    assert not any("\ue200" <= character <= "\ue20f" for character in hit["text"])


@pytest.mark.parametrize(("stamp", "told"), [("06/03/2026 9:30", True), ("2026/3/6 9:30", False)])
def test_a_transcript_date_that_cannot_be_read_is_mentioned(homarus, save, stored, stamp, told):
    said = {"type": "user", "sessionId": "s", "message": {"content": "Hi"}, "timestamp": stamp}
    result = homarus("import", "--no-learn", save("session.jsonl", [said]))
    assert ("1 message had no date" in result.stderr) == told
    assert [message.content for message in stored()] == ["Hi"]


@pytest.mark.parametrize("edited", [0, 2])
def test_claude_keeps_the_latest_branch(dialogue, save, edited):
    root = "00000000-0000-4000-8000-000000000000"
    texts = ["Hello there", "Hi"] * (edited // 2) + ["Abandoned", "Oh", "Hello there", "Hi"]
    parents = [root, *map(str, range(len(texts) - 1))]
    parents[edited + 2] = parents[edited]
    messages = [
        {"uuid": str(n), "parent_message_uuid": parent, "text": text}
        | {"sender": "assistant" if n % 2 else "human", "created_at": f"2024-01-01T00:0{n}:00Z"}
        for n, (text, parent) in enumerate(zip(texts, parents, strict=True))
    ]
    path = save("conversations.json", [{"uuid": "c", "chat_messages": messages}])
    assert dialogue(path) == HELLO * (1 + edited // 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[Request interrupted by user]\n\nNo, use tabs", ["No, use tabs"]),
        ("[Request interrupted by user for tool use]", []),
        ("[System design] How do I shard?", ["[System design] How do I shard?"]),
        ("[System Message] A job has ended", []),
        ('⟦openclaw:ctx⟧ Sender:\n```json\n{"id": "5"}\n```\n\nI row', ["I row"]),
    ],
)
def test_typed_words_are_told_from_the_marks_around_them(dialogue, save, text, words):
    record = {"type": "message", "message": {"role": "user", "content": text}}
    assert dialogue(save("s.jsonl", [record])) == [f"user: {one}" for one in words]
