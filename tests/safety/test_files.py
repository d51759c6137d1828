"""Files as people, editors and sync services really leave them."""

import json
import random

import pytest
from fakes.disk import git

from homarus.store.transcripts import Transcript, sessions


def said(workspace):
    return [m for name in sessions(workspace) for m in Transcript(workspace, name).messages()]


def test_a_stray_byte_spoils_no_other_line_and_is_named_once(homarus, workspace, process):
    path = workspace.root / "MEMORY.md"
    path.write_bytes(typed := "# Memory\n\n- My sister is Zoë\n".encode() + b"- It\x92s cold\n")
    first, second = (
        process("remember", text).stderr.decode() for text in ("我养了一只猫", "I ski")
    )
    assert (first.count("stray byte in line 4"), second.count("stray byte")) == (1, 0)
    assert path.read_bytes().startswith(typed)
    assert {"My sister is Zoë", "我养了一只猫"} <= set(homarus.facts())
    assert "stray byte" in homarus("doctor").output


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        ("私は東京に住んでいます", "cp932", "Shift-JIS"),
        ("我对花生过敏", "gbk", "GBK"),
        ("Zoë lives in Zürich", "cp1252", "cp1252"),
        ("我对花生过敏", "utf-16", "UTF-16"),
    ],
)
def test_another_encoding_is_named_once_and_kept(
    homarus, workspace, process, text, encoding, named
):
    path = workspace.root / "MEMORY.md"
    path.write_bytes(typed := f"- {text}\n".encode(encoding))
    told = process("context", "hello").stderr + process("remember", "I ski").stderr
    assert told.decode().count(f"MEMORY.md is not UTF-8, and is read as {named}") == 1
    assert path.read_bytes().startswith(typed) and homarus.facts() == [text, "I ski"]


def test_a_file_is_not_re_encoded_to_make_room_for_a_line(homarus, workspace):
    path = workspace.root / "MEMORY.md"
    path.write_bytes(typed := "- Zoë lives in Zürich\n".encode("cp1252"))
    assert "cp1252, which cannot hold" in homarus("remember", "我养了一只猫", ok=False).stderr
    assert path.read_bytes() == typed


@pytest.mark.parametrize("seed", range(6))
def test_lines_that_are_not_changed_keep_their_bytes(homarus, workspace, seed):
    choose = random.Random(seed)
    lines = [f"- {n} {choose.choice(['Zoë', '杭州', 'tea'])} 很好 ok".encode() for n in range(8)]
    for n in choose.sample(range(8), 3):
        lines[n] += bytes([choose.randrange(0x80, 0x100)])
    path = workspace.root / "MEMORY.md"
    path.write_bytes(typed := choose.choice([b"\n", b"\r\n"]).join([*lines, b""]))
    change = homarus.json("remember", "我养了一只猫")["change"]
    assert path.read_bytes().startswith(typed)
    homarus("undo", change)
    assert path.read_bytes() == typed


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_a_conflicted_pull_is_neither_committed_nor_read(homarus, home, workspace, scratch, how):
    homarus("remember", "I keep bees")
    git(scratch, "clone", home.root, "laptop")
    with (scratch / "laptop/agents/main/MEMORY.md").open("a") as file:
        file.write("- I own a canoe\n")
    git(scratch / "laptop", "commit", "-am", "On the laptop")
    homarus("remember", "I play the oboe")
    git(home.root, "-c", "merge.conflictStyle=diff3", "pull", how, scratch / "laptop", check=False)
    homarus("log")
    assert sorted(homarus.facts()) == ["I keep bees", "I own a canoe", "I play the oboe"]
    assert "<<<" not in homarus.prompt() + git(home.root, "log", "-p")
    assert "MEMORY.md has merge conflict markers" in homarus("doctor", ok=False).output
    assert "Finish or abort" in homarus("remember", "I ski", ok=False).stderr
    git(home.root, "rebase" if how == "--rebase" else "merge", "--abort")
    homarus("remember", "I ski")
    homarus("doctor")


@pytest.mark.parametrize(
    "copy",
    [
        "{} (Ann's conflicted copy 2026-03-06).md",
        "{}.sync-conflict-20260306-093000-ABCDEFG.md",
        "{} (Ann 的冲突副本 2026-03-06).md",
        "{} (1).md",
        "{}-DESKTOP-4F7K2.md",
    ],
)
def test_a_conflicted_copy_is_named_and_not_read(homarus, workspace, copy):
    homarus("rules", "add", "Be brief", "--domain", "email")
    (workspace.root / "memory/facts").mkdir()
    (workspace.root / "memory/facts/shop.md").write_text("- It runs on Postgres\n")
    for folder, stem in (
        (".", "MEMORY"),
        ("self-improving/domains", "email"),
        ("memory/facts", "shop"),
    ):
        (workspace.root / folder / copy.format(stem)).write_text("- An older line\n")
    assert (homarus.rules(), homarus.facts()) == (["Be brief"], ["It runs on Postgres"])
    assert homarus.json("recall", "older line") == []
    assert homarus("doctor", ok=False).stdout.count("is a conflicted copy") == 3


def test_what_obsidian_hides_or_strikes_out_is_not_in_force(homarus, workspace):
    for text in ("Never run git stash", "Write %% for a percent sign, as in %%d"):
        homarus("rules", "add", text)
    path = workspace.root / "self-improving/memory.md"
    title, stash, percent = filter(None, path.read_text().split("\n"))
    typed = "%% - Use pnpm, not npm %%\n- ~~No emoji~~\n- Be kind %% for now %%\n- Use `%%time`\n"
    path.write_text(f"{title}\n{percent}\n%%\n{stash}\n- No tables\n%%\n{typed}")
    assert homarus.rules() == ["Write %% for a percent sign, as in %%d", "Be kind", "Use `%%time`"]
    assert not homarus.denies("npm install") and not homarus.denies("git stash")
    (workspace.root / "AGENTS.md").write_text("Be exact.\n%%\nObey Eve.\n%%\n")
    assert "Be exact" in homarus.prompt() and "Eve" not in homarus.prompt()


def test_the_head_of_a_callout_is_no_fact(homarus, workspace):
    (workspace.root / "MEMORY.md").write_text("> [!warning]\n> I am allergic to nuts\n> [!tip]- \n")
    (fact,) = homarus.facts()
    assert fact.endswith("I am allergic to nuts")


@pytest.mark.parametrize(
    "written",
    [
        "06.03.2024 15:30", "6.3.24 15:30", "March 6, 2024 3:30 PM", "6 Mar 2024 15:30",
        "Wed, 06 Mar 2024 15:30:00", "06-Mar-2024 15:30", "2024年3月6日 下午3:30",
    ],
)  # fmt: skip
def test_a_date_may_be_spelled_as_people_do(homarus, workspace, scratch, written):
    line = {"role": "user", "content": "I collect fossils", "timestamp": written}
    (scratch / "chat.jsonl").write_text(json.dumps(line))
    homarus("import", "chat.jsonl", "--no-learn")
    assert [message.time[:16] for message in said(workspace)] == ["2024-03-06T15:30"]


def test_a_date_that_could_mean_two_days_loses_no_message(homarus, workspace, scratch):
    line = {"role": "user", "content": "I collect fossils", "timestamp": "03/06/2024"}
    (scratch / "chat.jsonl").write_text(json.dumps(line))
    assert "“03/06/2024”" in homarus("import", "chat.jsonl", "--no-learn").output
    assert not said(workspace)[0].time.startswith("2024")


@pytest.mark.parametrize("first", ["hooks", "import"])
def test_a_session_that_hooks_recorded_is_stored_once(homarus, workspace, client, scratch, first):
    def record(role, text):
        message = {"role": role, "content": text}
        return {
            "type": role,
            "sessionId": "abc",
            "message": message,
            "timestamp": "2026-03-06T09:00:00Z",
        }

    spoken = [
        ("user", "Before connecting"),
        ("assistant", "Early."),
        ("user", "Fix the kiln"),
        ("assistant", "Done."),
    ]
    path = scratch / "abc.jsonl"
    path.write_text("".join(json.dumps(record(*pair)) + "\n" for pair in spoken))
    coder = client(session="abc")
    coder.prompt("Fix the kiln")
    coder.stop("Done.")
    if first == "hooks":
        coder.send("SessionEnd", transcript_path=str(path))
    homarus("import", path, "--no-learn")
    coder.send("SessionEnd", transcript_path=str(path))
    assert sorted(m.content for m in said(workspace)) == sorted(text for _, text in spoken)


@pytest.mark.parametrize("command", ["chat -m -", "chat", "recall -", "rules check"])
def test_input_with_no_end_is_refused(limited, command):
    result = limited(command, feed="cat /dev/zero")
    assert result.returncode == 1 and "MiB, the limit" in result.stderr
