"""`forget` erases what was meant, and tells the truth."""

import asyncio
import json
import random
import re
import shutil
import sqlite3
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from fakes.disk import everything, git
from fakes.learner import learner
from fakes.model import call

from homarus import Agent
from homarus.agent import slash
from homarus.agent.events import Screen
from homarus.store import rewrite


def remember(homarus, *texts):
    return [homarus.json("remember", text)["id"] for text in texts]


def found(homarus, query):
    return " ".join(hit["text"] for hit in homarus.json("recall", query))


@pytest.mark.parametrize(
    ("words", "meant", "other"),
    [
        ("Will", "Will is my ex-boyfriend", "My mother will need insulin at 8"),
        ("小王", "小王是我的前男友", "我最喜欢的书是小王子"),
    ],
)
def test_words_that_fit_several_entries_need_a_choice(homarus, words, meant, other):
    first, second = remember(homarus, meant, other)
    homarus("rules", "add", "Say when you will be slow")
    refusal = homarus("forget", words, "--yes", ok=False).stderr
    assert first in refusal and second in refusal
    assert homarus.facts() == [meant, other]
    homarus("forget", words, "--also", first, "--yes")
    assert (homarus.facts(), homarus.rules()) == ([other], ["Say when you will be slow"])


def test_all_takes_everything_that_holds_the_words(homarus, home, model):
    remember(homarus, "Quentin is my dentist", "I owe Quentin a call", "I keep bees")
    homarus("undo", homarus.json("remember", "Quentin has a boat")["change"])
    homarus.say("Write to Quentin. Be polite.")
    homarus("jobs", "add", "Call Quentin", "--at", "20m")
    assert "no trace" in homarus("forget", "quentin", "--all", "--yes").stdout
    assert "quentin" not in everything(home).lower()
    assert homarus.facts() == ["I keep bees"] and "Be polite" in found(homarus, "polite")


def test_entries_that_merely_contain_it_stay_whole(homarus, model):
    note = "Dr Lee says that as I have diabetes I need 500 mg of metformin"
    model.learner = learner({note: {}, "I have diabetes.": {"text": "I have diabetes"}})
    homarus.say(f"Remember: {note}", "Remember: I have diabetes.")
    homarus("rules", "add", "Mind that I have diabetes when you suggest food")
    told = homarus("forget", "I have diabetes", "--yes").stdout
    assert homarus.facts() == [note] and len(homarus.rules()) == 1
    assert "no trace" not in told and "Dr Lee" in told and "suggest food" in told
    kept = homarus.json("recall", "metformin")[0]["id"]
    assert homarus.json("why", kept)["evidence"][0]["quote"] == note
    assert any("Dr Lee" in change["summary"] for change in homarus.json("log"))


def test_a_chat_that_has_the_same_number_stays(homarus, model):
    remember(homarus, "My locker code is 4821")
    model.script("Invoice 4821 is overdue.", "Invoice 4821 is due on Friday.", "Your code is 4821.")
    homarus.say("What about invoice 4821?", "When is it due?", session="invoice")
    homarus.say("What is my locker code?")
    result = homarus.json("forget", "4821", "--yes")
    left = found(homarus, "4821")
    assert "due on Friday" in left and "What about invoice 4821?" in left and "code" not in left
    assert {piece["kind"] for piece in result["kept"]} == {"chat"}


def test_working_files_skills_jobs_and_outside_notes_are_named_and_not_edited(
    homarus, home, workspace, scratch
):
    remember(homarus, "My old router PIN is 8080")
    texts = {
        workspace.root / "work/package.json": '{"port": 8080}\n',
        workspace.root / "work/ports.csv": "name,port\nweb,8080\n",
        workspace.root / "work/notes.md": "- My old router PIN is 8080\n",
        workspace.root / "skills/serve/SKILL.md": "---\ndescription: Serve\n---\nUse port 8080.\n",
        workspace.root / "skills/serve/run.sh": "serve --port 8080\n",
        scratch / "linked.md": "- My old router PIN is 8080\n",
        scratch / "vault/net.md": "The proxy is on 8080.\n",
    }
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (workspace.root / "memory/linked.md").symlink_to(scratch / "linked.md")
    home.config.set("recall", "paths", [str(scratch / "vault")])
    homarus("jobs", "add", "Check that port 8080 answers", "--every", "1h")
    told = homarus("forget", "router PIN", "--yes").stdout
    assert {path: path.read_text() for path in texts} == texts
    assert homarus.json("jobs", "list")[0]["text"] == "Check that port 8080 answers"
    assert [path.name for path in texts if path.name not in told] == []
    assert homarus.facts() == [] and "no trace" not in told


def test_the_preview_is_plain_and_each_match_is_asked_about(homarus, model):
    remember(homarus, "My locker code is 4821", "Invoice 4821 is unpaid", "Room 4821 is booked")
    model.script(call("recall", query="locker code"), "It is 4821.")
    homarus.say("What is my locker code?")
    questions = []

    async def approve(approval):
        questions.append(approval.question)
        return "no" if approval.question.endswith("booked” (agents/main/MEMORY.md)") else "yes"

    line = "/forget locker code"
    asyncio.run(slash.respond(Agent().conversation(), line, Screen(approve=approve)))
    assert len(questions) == 3 and not re.search(r'[{}]|<!--|":', "".join(questions))
    assert homarus.facts() == ["Room 4821 is booked"]


@pytest.mark.parametrize(
    ("target", "left"),
    [
        (
            "bipolar disorder",
            ["Conditions: asthma", "Family", "Family: Tom", "Family: Tom: in debt"],
        ),
        (
            "in debt",
            ["Conditions: bipolar disorder", "Conditions: asthma", "Family", "Family: Tom"],
        ),
    ],
)
@pytest.mark.parametrize("by_id", [False, True])
def test_a_labelled_or_nested_item_goes_alone(homarus, home, workspace, target, left, by_id):
    typed = "Conditions:\n- bipolar disorder\n- asthma\n\n- Family\n  - Tom\n    - in debt\n"
    (workspace.root / "MEMORY.md").write_text(f"# Memory\n\n{typed}")
    named = homarus.json("recall", target)[0]["id"] if by_id else target
    assert "no trace" in homarus("forget", named, "--yes").stdout
    assert homarus.facts() == left and target not in everything(home)


WAYS_TO_IT = {
    "log id": r"gnome <!-- id:(\S+)",
    "log text": r"- (.*gnome) <!--",
    "wiki id": r"gnome <!-- id:(\S+)",
    "wiki quote": r"gnome.”.* <!-- id:(\S+)",
    "the words said": "(the key is under the gnome)",
}


@pytest.mark.parametrize("through", WAYS_TO_IT)
def test_it_is_the_same_through_any_copy(homarus, home, workspace, model, through):
    for text in ("I keep bees", "I own a canoe"):
        homarus("remember", text, "--topic", "Home")
    model.learner = learner(
        {
            "the key is under the gnome": {
                "topic": "Home",
                "text": "A spare key lies under the gnome",
            }
        }
    )
    homarus.say("I like jazz. Remember that the key is under the gnome.")
    homarus("wiki")
    (log,) = workspace.root.glob("memory/2*.md")
    text = (log if "log" in through else workspace.root / "wiki/home.md").read_text()
    target = re.search(WAYS_TO_IT[through], text)[1]
    assert "no trace" in homarus("forget", target, "--yes").stdout
    assert "gnome" not in everything(home)
    assert homarus.facts() == ["I keep bees", "I own a canoe"] and "jazz" in found(homarus, "jazz")


@pytest.mark.parametrize(
    ("fact", "target", "said"),
    [
        ("I was diagnosed with HIV", "I was diagnosed with HIV", "I'm HIV positive, can I fly?"),
        ("My locker code is QX-88417", "QX-88417", "Is QX88417 a good code?"),
        ("My number is 13812345678", "13812345678", "Call +86 (138) 1234.5678 now"),
        ("I am pregnant", "pregnant", "Is pregnancy a reason not to fly?"),
        ("我得了抑郁症", "我得了抑郁症", "抑郁症的药可以停吗"),
    ],
)
def test_other_words_for_it_are_listed_and_can_be_ticked(homarus, home, model, fact, target, said):
    remember(homarus, fact)
    homarus.say(said)
    told = homarus("forget", target, "--yes").stdout
    assert "no trace" not in told and said in told
    assert "no trace" in homarus("forget", re.search(r"t-\w+", told)[0], "--yes").stdout
    assert said not in everything(home)


@pytest.mark.real_model
def test_what_says_it_in_another_language_is_listed(homarus, model):
    remember(homarus, "I was diagnosed with HIV", "I keep bees")
    homarus.say("我感染了艾滋病，能打疫苗吗？", "What is a good pasta recipe?")
    homarus("recall", "bees")
    kept = homarus.json("forget", "HIV", "--yes")["kept"]
    assert [piece["text"] for piece in kept] == ["我感染了艾滋病，能打疫苗吗？"]


def test_the_words_that_taught_it_go_though_the_fact_is_worded_otherwise(homarus, home, model):
    findings = [
        {"text": "I was diagnosed with HIV", "quote": "I'm HIV positive and I live in Lyon"},
        {"text": "I live in Lyon", "quote": "I'm HIV positive and I live in Lyon"},
    ]
    model.learner = learner({"positive": findings})
    model.script("I am sorry about your condition.", "With HIV, see a doctor first.")
    homarus.say("Remember: I'm HIV positive and I live in Lyon.", "Can I fly?", session="s")
    assert "no trace" in homarus("forget", "diagnosed with HIV", "--yes").stdout
    assert not re.search("HIV|your condition", everything(home))
    assert homarus.facts() == ["I live in Lyon"]


def test_a_long_reply_keeps_the_other_work_that_it_did(homarus, home, model):
    model.learner = learner({"I have lupus": {}})
    model.script("With lupus, rest often.\n" + "Day one is in Porto, by the river.\n" * 30)
    homarus.say("Remember that I have lupus. Plan my trip.")
    assert "no trace" in homarus("forget", "I have lupus", "--yes").stdout
    assert "lupus" not in everything(home) and "Porto" in found(homarus, "Porto")


def test_a_proposal_goes_without_the_other_entry_that_it_names(homarus):
    homarus("rules", "add", "Under 50 words. Always cite Zanzibar.")
    homarus("rules", "add", "Under 100 words")
    assert homarus.proposal("Zanzibar")
    homarus("forget", "Zanzibar", "--yes")
    assert (homarus.rules(), homarus.json("review")) == (["Under 100 words"], [])


@pytest.mark.parametrize(
    ("typed", "left"),
    [
        ("- I take insulin %% ask Vandersloot %%\n", "- I take insulin\n"),
        ("- I live in Leeds ~~Vandersloot~~\n", "- I live in Leeds\n"),
        ("- I ski <!-- with Vandersloot -->\n", "- I ski\n"),
        ("- ~~Vandersloot is my lover~~\n- I ski\n", "- I ski\n"),
        ("%%\n- Vandersloot\n- Bo\n%%\n", "%%\n- Bo\n%%\n"),
        ("```\nssh vandersloot\nmake\n```\n", "```\nmake\n```\n"),
    ],
)
def test_words_that_are_hidden_or_fenced_go_alone(homarus, home, workspace, typed, left):
    (path := workspace.root / "TOOLS.md").write_text(typed)
    assert "no trace" in homarus("forget", "Vandersloot", "--yes").stdout
    assert path.read_text() == left and "andersloot" not in everything(home)


def test_a_name_that_is_wrapped_over_two_lines_goes(homarus, home, workspace):
    (workspace.root / "TOOLS.md").write_text("We ate.\nI met Quentin\nBlake there.\nIt rained.\n")
    assert "no trace" in homarus("forget", "Quentin Blake", "--yes").stdout
    assert (workspace.root / "TOOLS.md").read_text() == "We ate.\nIt rained.\n"


@pytest.mark.parametrize("file", ["MEMORY.md", "TOOLS.md"])
def test_the_same_words_under_another_heading_stay(homarus, workspace, file):
    (path := workspace.root / file).write_text("## Anna\n- No nuts\n- Skis\n## Ben\n- No nuts\n")
    refusal = homarus("forget", "No nuts", "--yes", ok=False).stderr
    homarus("forget", re.search(r"(\S+)  .*under Ben", refusal)[1], "--yes")
    assert path.read_text().startswith("## Anna\n- No nuts\n- Skis\n")
    assert path.read_text().count("No nuts") == 1


def test_the_same_rule_in_another_project_stays(homarus):
    for project in ("shop", "blog"):
        homarus("rules", "add", "Use pnpm, not npm", "--project", project)
    gone, kept = homarus.json("rules", "list")
    assert kept["id"] in homarus("forget", gone["id"], "--yes").stdout
    assert homarus.json("rules", "list") == [kept]
    assert homarus.json("why", kept["id"])["evidence"][0]["quote"] == "Use pnpm, not npm"


def test_a_word_that_also_names_a_project_leaves_that_project_whole(homarus, shop):
    homarus("rules", "add", "Use pnpm, not npm", "--project", ".")
    homarus("correct", "No emoji", "--project", ".")
    remember(homarus, "I shop at Aldi")
    homarus("forget", "shop", "--all", "--yes")
    kept = [*homarus.json("rules", "list"), *homarus.json("learnings", "list")]
    assert {entry["scope"] for entry in kept} == {"project:shop"} and len(homarus.lessons()) == 1
    assert homarus.denies("npm install") and homarus.facts() == []


def test_another_sentence_of_the_same_message_stays(homarus, model):
    model.learner = learner({"My locker is 4821": {}, "Invoice 4821 is due on Friday": {}})
    homarus.say("Remember: My locker is 4821. Invoice 4821 is due on Friday.")
    homarus("forget", "locker", "--yes")
    kept = homarus.json("recall", "invoice")[0]["id"]
    assert homarus.json("why", kept)["evidence"][0]["quote"] == "Invoice 4821 is due on Friday."
    assert any("Invoice 4821" in change["summary"] for change in homarus.json("log"))


def test_a_typed_line_goes_with_its_earlier_wordings_and_its_backup(homarus, home, workspace):
    for sum_owed in (5000, 4000):
        (workspace.root / "MEMORY.md").write_text(f"- I ski\n- I owe Okonkwo {sum_owed} pounds\n")
        homarus("log")
    (fact,) = remember(homarus, "Quentin is my ex")
    shutil.copy(workspace.root / "MEMORY.md", workspace.root / "MEMORY.md.bak")
    homarus("forget", fact, "--yes")
    homarus("forget", "Okonkwo 4000", "--all", "--yes")
    assert not re.search("Okonkwo|Quentin", everything(home)) and homarus.facts() == ["I ski"]


def test_a_summary_that_says_it_in_other_words_goes(homarus, home, model):
    model.learner = learner(
        {"I have lupus": {}}, {"summary": "The user has lupus, a long illness."}
    )
    homarus.say("Remember: I have lupus", "The user has a long day", "Two", "Three", session="s")
    homarus.say("/compact", session="s")
    assert "long illness" in everything(home)
    homarus("forget", "I have lupus", "--yes")
    assert "long illness" not in everything(home)
    homarus.say("Four", session="s")
    assert "a long day" in str(model.chats[-1])


def test_an_earlier_version_goes_alone(homarus, home):
    (fact,) = remember(homarus, "I live in Tromsø")
    homarus("remember", "I live in Lima", "--replaces", fact)
    homarus("forget", "Tromsø", "--yes")
    assert "Tromsø" not in everything(home) and homarus.facts() == ["I live in Lima"]


@pytest.mark.parametrize("linked", ["agents/main", "agents/main/memory", "agents", "global"])
def test_a_linked_folder_is_part_of_the_home(homarus, home, workspace, model, scratch, linked):
    (home.root / linked).mkdir(exist_ok=True)
    shutil.move(home.root / linked, scratch / "vault")
    (home.root / linked).symlink_to(scratch / "vault")
    model.learner = learner({"my alias is Nightjar": {"scope": "global" * (linked == "global")}})
    homarus.say("Remember that my alias is Nightjar")
    (scratch / "vault/typed.md").write_text("- Typed by hand\n")
    homarus("export", "all.zip")
    with zipfile.ZipFile("all.zip") as archive:
        held = [name for name in archive.namelist() if b"Nightjar" in archive.read(name)]
    assert any(name.startswith(f"{linked}/") for name in held)
    assert "Typed by hand" in git(home.root, "log", "-p")
    assert "no trace" in homarus("forget", "Nightjar", "--yes").stdout
    assert "Nightjar" not in everything(home)
    (scratch / "vault/bad.md").write_bytes(b"\0\xff\x81")
    assert "bad.md" in homarus("doctor", ok=False).output
    shutil.rmtree(scratch / "vault")
    assert "which is missing" in homarus("doctor", ok=False).output


def test_a_remote_is_named_and_a_pull_does_not_bring_it_back(homarus, home, scratch):
    remember(homarus, "I keep bees", "My alias is Nightjar")
    git(scratch, "init", "--bare", "remote.git")
    git(home.root, "remote", "add", "origin", scratch / "remote.git")
    git(home.root, "push", "-u", "origin", "main")
    told = homarus("forget", "Nightjar", "--yes").stdout
    assert "no trace" not in told and "remote.git" in told
    git(home.root, "pull", "--rebase")
    assert "Nightjar" in (home.root / "agents/main/MEMORY.md").read_text()
    assert homarus.facts() == ["I keep bees"] and "Nightjar" not in everything(home)
    git(home.root, *re.search(r"git -C \S+ (.*)", told)[1].replace("'", "").split())
    assert "Nightjar" not in git(scratch / "remote.git", "log", "--all", "-p")


def test_what_a_pull_brings_back_is_named_if_a_worktree_is_in_the_way(
    homarus, home, scratch, caplog
):
    (fact,) = remember(homarus, "My alias is Nightjar")
    git(scratch, "clone", "--bare", home.root, "remote.git")
    git(home.root, "remote", "add", "origin", scratch / "remote.git")
    homarus("forget", "Nightjar", "--yes")
    git(home.root, "fetch")
    git(home.root, "reset", "--hard", "origin/main")
    git(home.root, "worktree", "add", "--detach", scratch / "copy")
    told = homarus("log").stderr + caplog.text
    assert "git worktree remove" in told and f"forget {fact} again" in told


def test_stashes_and_tags_stay_whole(homarus, home, workspace):
    remember(homarus, "My alias is Nightjar")
    git(home.root, "tag", "-a", "spring", "-m", "Before the move")
    git(home.root, "tag", "light")
    for name in ("first", "second"):
        (workspace.root / "TOOLS.md").write_text(f"- The {name} draft\n")
        git(home.root, "stash", "push", "-m", name)
    assert "no trace" in homarus("forget", "Nightjar", "--yes").stdout
    assert re.findall(r"first|second", git(home.root, "stash", "list")) == ["second", "first"]
    assert "The first draft" in git(home.root, "stash", "show", "-p", "stash@{1}")
    assert "Before the move" in git(home.root, "cat-file", "tag", "spring")
    assert git(home.root, "rev-parse", "spring^{}") == git(home.root, "rev-parse", "light")
    assert "Nightjar" not in everything(home)
    git(home.root, "fsck", "--strict")


def test_hooks_enforce_and_record_while_it_runs(homarus, process, monkeypatch, shop):
    homarus("rules", "add", "Use pnpm, not npm")
    remember(homarus, "My alias is Nightjar")
    real, answers = rewrite.rewrite, []

    def with_hooks(*arguments, **options):
        tool = {"tool_name": "Bash", "tool_input": {"command": "npm install"}}
        for name, fields in {
            "PreToolUse": tool,
            "UserPromptSubmit": {"prompt": "Fix the kiln"},
        }.items():
            event = {"hook_event_name": name, "session_id": "s", "cwd": str(shop)} | fields
            answers.append(process("hook", "claude-code", stdin=json.dumps(event)).stdout)
        return real(*arguments, **options)

    monkeypatch.setattr(rewrite, "rewrite", with_hooks)
    homarus("forget", "Nightjar", "--yes")
    assert b'"deny"' in answers[0] and "kiln" in found(homarus, "kiln")


def test_a_hook_enforces_while_the_state_is_locked(homarus, home, shop):
    homarus("rules", "add", "Use pnpm, not npm")
    assert homarus.denies("npm install")
    other = sqlite3.connect(home.state.path, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    assert homarus.denies("npm ci")
    other.close()


def test_a_huge_working_file_is_not_read_into_memory(homarus, workspace, limited):
    remember(homarus, "My alias is Nightjar")
    (workspace.root / "work").mkdir()
    with (workspace.root / "work/holiday.mp4").open("wb") as video:
        video.truncate(2 * 2**30)
    with (workspace.root / "work/server.log").open("wb") as log:
        log.write(b"a line of the log\n" * 10**6 + b"Nightjar signed in\n")
    result = limited("forget Nightjar --yes")
    assert result.returncode == 0, result.stderr
    assert "holiday.mp4" in result.stdout and "server.log" in result.stdout
    assert "no trace" not in result.stdout and homarus.facts() == []


@pytest.mark.parametrize("seed", range(4))
def test_forgetting_by_id_takes_that_entry_and_no_other(homarus, seed):
    choose = random.Random(seed)
    words = [
        "Tom",
        "will",
        "4821",
        "小王",
        "has",
        "a",
        "cat",
        "cats",
        "in",
        "Oslo",
        "小王子",
        "C++",
    ]
    texts = {" ".join(choose.sample(words, choose.randint(2, 5))) for _ in range(10)}
    ids = dict(zip(remember(homarus, *sorted(texts)), sorted(texts), strict=True))
    homarus("wiki")
    for gone in choose.sample(sorted(ids), 3):
        homarus("forget", gone, "--yes")
        del ids[gone]
        assert homarus.facts() == list(ids.values())
        assert all(homarus.json("why", i)["evidence"][0]["quote"] == t for i, t in ids.items())


@pytest.mark.parametrize("how", ["id", "words", "all afterwards"])
def test_a_jobs_letter_loses_what_its_reply_loses(homarus, home, model, tick, how):
    (fact,) = remember(homarus, "My therapist is Dr Okonkwo")
    homarus("jobs", "add", "Brief me", "--every", "1h")
    model.default = "Today you see your therapist Dr Okonkwo. Also buy milk."
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=61)):
        tick()
        if how == "all afterwards":  # nothing links the letter to the fact any more
            shutil.rmtree(home.root / "agents/main/sessions")
            assert "--all" in homarus("forget", "Okonkwo", "--yes").stdout
        asked = {"id": [fact], "words": ["Okonkwo"]}.get(how, ["Okonkwo", "--all"])
        assert "no trace" in homarus("forget", *asked, "--yes").stdout
        assert homarus.json("jobs", "inbox")[0]["text"].endswith("[forgotten] Also buy milk.")


@pytest.mark.parametrize(("alias", "raw"), [("蓝鲸七号", "u84dd"), ("Nightjar", "Nightjar")])
def test_escapes_in_a_tool_call_hide_nothing(homarus, home, model, scratch, alias, raw):
    remember(homarus, f"My alias is {alias}")
    model.script(call("write_file", path="o.json", content=f"Dear Sir,\n{alias}"), "Done.")
    homarus.say("Write the letter", session="s")
    (kept := home.root / "agents/main/work/names.json").parent.mkdir(exist_ok=True)
    kept.write_text(json.dumps([f"\n{alias}"]))
    assert "names.json" in homarus("forget", alias, "--all", "--yes").stdout
    homarus.say("Go on", session="s")
    assert raw not in str(model.chats[-1]) and alias not in str(model.chats[-1])


def test_a_proposal_to_change_it_is_listed_as_erased_and_not_as_kept(homarus, workspace, model):
    (workspace.root / "MEMORY.md").write_text("- My car is a Volvo\n")
    model.learner = learner({"My car is a Skoda": {"action": "replace", "target": "Volvo"}})
    homarus.say("Remember: My car is a Skoda")
    (proposal,) = homarus.json("review")
    result = homarus.json("forget", "Volvo", "--yes")
    assert proposal["id"] in [one["id"] for one in result["erased"]]
    assert proposal["id"] not in result["remaining"]
    assert "Skoda" in found(homarus, "Skoda")


def test_a_proposal_whose_quote_merely_has_the_words_stays(homarus, workspace, model):
    remember(homarus, "I have diabetes")
    (workspace.root / "USER.md").write_text("- I take insulin\n")
    said = "As I have diabetes I now take metformin"
    change = {"action": "replace", "target": "insulin", "text": "I take metformin"}
    model.learner = learner({said: change})
    homarus.say(f"Remember: {said}")
    waiting = homarus.json("review")
    homarus("forget", "I have diabetes", "--yes")
    assert waiting and homarus.json("review") == waiting


def test_a_drafted_skill_is_listed_and_loses_only_the_copied_words(homarus, workspace):
    for _ in range(3):
        lesson = homarus.json("correct", "Deploy through the Zanzibar bastion")["id"]
    homarus("skills", "extract", lesson, "--name", "deploy")
    with (path := workspace.root / "skills/deploy/SKILL.md").open("a") as file:
        file.write("- Deploy through the Zanzibar bastion, then page Ann.\n")
    assert "skills/deploy/SKILL.md" in homarus("forget", lesson, ok=False).output
    homarus("forget", lesson, "--yes")
    assert (
        "Zanzibar" not in path.read_text() and "- [forgotten], then page Ann." in path.read_text()
    )


def test_a_worktree_of_the_home_is_not_broken(homarus, home, scratch):
    remember(homarus, "My alias is Nightjar")
    git(home.root, "worktree", "add", "--detach", scratch / "copy")
    assert "git worktree remove" in homarus("forget", "Nightjar", "--yes", ok=False).stderr
    assert "Nightjar" in git(scratch / "copy", "log")
    git(home.root, "worktree", "remove", scratch / "copy")
    assert "no trace" in homarus("forget", "Nightjar", "--yes").stdout


def test_git_notes_stay_on_their_changes(homarus, home):
    remember(homarus, "My alias is Nightjar", "I ski")
    git(home.root, "notes", "add", "-m", "Checked")
    homarus("forget", "Nightjar", "--yes")
    assert git(home.root, "notes", "show").strip() == "Checked"
    git(home.root, "fsck", "--strict")


def test_the_owners_names_for_things_are_named(homarus, home, model):
    remember(homarus, "My alias is Nightjar")
    git(home.root, "tag", "-a", "v1", "-m", "My alias is Nightjar")
    git(home.root, "branch", "before-Nightjar")
    homarus.say("Hello", session="nightjar")
    for told in (
        homarus("forget", "Nightjar", "--yes").stdout,
        homarus("forget", "Nightjar", "--all", "--yes", ok=False).stderr,
    ):
        assert all(n in told for n in ("tags/v1", "heads/before-Nightjar", "conversation nightjar"))


def test_the_name_of_an_attachment_can_be_forgotten(homarus, home, model, scratch):
    (scratch / "Nightjar-passport.txt").write_text("Page one.\n")
    homarus("chat", "-m", "File it", "-a", "Nightjar-passport.txt")
    assert "no trace" in homarus("forget", "Nightjar", "--all", "--yes").stdout
    assert "Nightjar" not in everything(home) and "Page one" in everything(home)
