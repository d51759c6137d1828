import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fakes.model import call, text_of

from homarus.skills import catalog, draft

BUILT_IN = {"memory", "github", "weather", "summarize", "cron", "clawhub", "skill-creator"}
GATED = 'metadata: {"clawdbot": {"requires": {"bins": ["no-such-program"],},},}\n'
CLEAN = (
    f"---\nname: notes\ndescription: 整理笔记，生成摘要和待办事项: tidy #notes\n{GATED}---\n步骤\n"
)


def listed(homarus, *options):
    return {skill["name"]: skill for skill in homarus.json("skills", "list", *options)}


def loaded(homarus, message):
    """The skills whose instructions are sent with the message."""
    return re.findall(r'<skill name="(.*?)">', homarus.prompt(message))


def problems(homarus):
    return re.findall(r"/([\w-]+)/SKILL\.md", homarus("skills", "list").stderr)


@pytest.fixture
def load(homarus, model):
    """What the model gets from its `skill` tool."""

    def load(**arguments):
        model.script(call("skill", **arguments), "Done.")
        homarus.say("Go on")
        return model.chats[-1]["messages"][-1]["content"]

    return load


def test_a_new_home_has_the_built_in_skills_in_a_small_prompt(homarus, home, model):
    assert listed(homarus).keys() == BUILT_IN
    assert problems(homarus) == []
    assert "- weather: Get the current weather" in homarus.prompt()
    assert homarus.json("context", "hello")["sections"]["skills"] < 225
    home.config.set("model", "tools", False)
    assert "weather" not in homarus.prompt()


def test_every_example_of_the_cron_skill_schedules_a_job(homarus, model, load, time_machine):
    time_machine.move_to(1_798_000_000)
    rows = re.findall(r"(?m)^\|.*=.*", load(name="cron"))
    examples = [dict(re.findall(r'(\w+)="(.*?)"', row)) for row in rows]
    for number, when in enumerate(examples):
        model.script(call("schedule", action="add", text=f"Stretch {number}", **when))
    homarus("chat", "-m", "Remind me to stretch")
    assert len(homarus.json("jobs", "list")) == len(examples) == 5


def test_the_workspace_beats_global_which_beats_built_in(homarus, home, add_skill):
    add_skill("weather", "Shared weather.", root=home.global_folder)
    assert listed(homarus)["weather"]["description"] == "Shared weather."
    add_skill("weather", "My weather.")
    assert listed(homarus)["weather"]["description"] == "My weather."


def test_lone_files_and_nested_folders_are_skills_and_a_readme_is_not(
    homarus, workspace, add_skill, load
):
    add_skill("@ann/pdf", "Ann's.")
    add_skill("@bob/pdf", "Bob's.")
    folder = workspace.root / "skills"
    (folder / "editor.md").write_text("---\ndescription: How to act as editor.\n---\nBe exact.")
    (folder / "README.md").write_text("My skills live here.")
    (folder / "@ann" / "loop").symlink_to(folder / "@ann")
    assert listed(homarus).keys() - BUILT_IN == {"pdf", "@bob/pdf", "editor"}
    assert load(name="editor") == "Be exact."
    assert problems(homarus) == []


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("gbk"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        f"\n\n# Notes\n\n{CLEAN}".encode(),
        CLEAN.replace("description", "Description").encode(),
        CLEAN.replace("description: ", "description: >-\n  ").encode(),
        CLEAN.replace("---\n步骤", "\n步骤").encode(),
        f"--------a1\nContent-Type: text/plain\n\n{CLEAN}--------a1--\n".encode(),
    ],
)
def test_sloppy_front_matter_loads_like_clean(homarus, add_skill, saved, tmp_path, monkeypatch):
    add_skill("notes").write_bytes(saved)
    assert listed(homarus)["notes"]["description"] == "整理笔记，生成摘要和待办事项: tidy #notes"
    assert "needs the program no-such-program" in homarus("skills", "list").stdout
    (tmp_path / "no-such-program").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert '<skill name="notes">\n步骤\n</skill>' in homarus.prompt("$notes")


def test_a_skill_without_front_matter_is_described_by_its_opening(homarus, add_skill):
    text = "# SKILL.md\n\n# Price watch\n\n## 描述\n监控价格。\n\n---\n\nUsage: run it\n\n---\n"
    add_skill("prices").write_text(text)
    assert listed(homarus)["prices"]["description"] == "Price watch: 监控价格。"


def test_any_text_parses_and_written_front_matter_reads_back():
    chance = random.Random(5)
    pieces = [*"\n\n\"'[]{}:#&*!|>\\\t ", "---\n", "metadata: ", "requires: ", "os: ", "周报", "a"]
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=30))
        assert isinstance(catalog.parse_header(f"---\nname: a\n{text}").description, str)
        written = draft.header_of("a", f"x{text}x") + "Body"
        assert catalog.parse_header(written).description == " ".join(f"x{text}x".split())
        assert catalog.body_of(written) == "Body"


def test_requirements_gate_a_skill_and_the_list_says_what_is_missing(
    homarus, home, add_skill, load
):
    needs = (
        "  openclaw:\n    os: [windows]\n    requires: {env: [SHOP_KEY], anyBins: [no-a, no-b]}\n"
    )
    add_skill("shop", more=f"metadata:\n{needs}")
    add_skill("mail", more="requires:\n  env:\n    - MAIL_KEY\n  anyBins: [no-a, sh]\n")
    add_skill("forced", more="metadata: {openclaw: {always: true, requires: {bins: [no-a]}}}\n")
    shown = homarus("skills", "list").stdout
    assert (
        "the system win32; needs one of the programs no-a, no-b; needs the variable SHOP" in shown
    )
    assert "- mail:" not in homarus.prompt() and "- forced:" in homarus.prompt()
    assert "needs the variable MAIL_KEY" in load(name="mail")
    home.config.set_secret("MAIL_KEY", "value")
    available = {name for name, skill in listed(homarus).items() if skill["available"]}
    assert available - BUILT_IN == {"mail", "forced"}


def test_a_broken_skill_is_named_and_fails_no_turn(homarus, model, add_skill):
    add_skill("binary").write_bytes(b"\0\xff\xfe\x81" * 9)
    add_skill("empty").write_text("")
    add_skill("huge", body="x" * 2**20)
    add_skill("unclosed", more="metadata: " + "[" * 900 + "\n")
    assert homarus("chat", "-m", "Hello").stdout.strip() == "OK."
    assert problems(homarus) == ["binary", "empty", "huge", "unclosed"]
    assert listed(homarus).keys() - BUILT_IN == {"unclosed"}
    homarus("skills", "remove", "binary")
    assert len(problems(homarus)) == 3


def test_a_new_process_parses_only_what_changed(home, workspace, add_skill):
    path = add_skill("notes", "Before.", more="metadata:\n  triggers: jot\n")
    code = (
        "import sys; from homarus.skills import catalog; from homarus.store.home import Home;"
        "print(catalog.find(Home().workspace(), 'notes').description, 'ruamel.yaml' in sys.modules)"
    )

    def fresh():
        return subprocess.check_output([sys.executable, "-c", code], text=True).split()

    catalog.all_skills(workspace)
    assert fresh() == ["Before.", "False"]
    path.write_text(path.read_text().replace("Before", "Behind"))
    assert fresh() == ["Behind.", "True"]
    (home.cache / "skills-main.json").write_text("[")
    assert fresh() == ["Behind.", "True"]


def test_the_agent_loads_the_body_and_then_a_file(homarus, model, add_skill):
    path = add_skill("tides", "Tide tables.", "Run {baseDir}/go.sh")
    (path.parent / "ports.md").write_text("Dover")
    model.script(call("skill", name="tides"), call("skill", name="tides", file="ports.md"), "Done.")
    homarus("chat", "-m", "When is high water?")
    first, second, third = map(text_of, model.chats)
    assert "Tide tables." in first and "go.sh" not in first
    assert f"Run {path.parent}/go.sh" in second and "- ports.md" in second and "Dover" not in second
    assert "Dover" in third
    assert listed(homarus)["tides"]["uses"] == 1


@pytest.mark.parametrize("file", ["../../USER.md", "link.md", "missing.md", "a\0b"])
def test_the_tool_reads_nothing_outside_the_skill(workspace, add_skill, load, file):
    (add_skill("tides").parent / "link.md").symlink_to(workspace.root / "USER.md")
    assert "has no file" in load(name="tides", file=file)


@pytest.mark.parametrize(
    "message", ["Draft the status update: shipped", "帮我写一下周报", "$report"]
)
def test_the_runtime_loads_a_matching_skill_and_counts_the_use(homarus, model, add_skill, message):
    add_skill("report", body="Risks first.", more="triggers: [status update, 周报]\n")
    assert loaded(homarus, message) == ["report"]
    assert listed(homarus)["report"]["uses"] == 0
    homarus.say(message)
    assert "Risks first." in text_of(model.chats[-1])
    assert listed(homarus)["report"]["uses"] == 1


@pytest.mark.parametrize(
    ("message", "is_loaded"),
    [
        ("Make a meal plan for the family", True),
        ("总结一下这篇论文", True),
        ("Plan the wedding", False),
        ("写下周的报销单", False),
    ],
)
def test_a_drafted_skill_is_loaded_by_its_owners_words_in_any_order(
    homarus, add_skill, message, is_loaded
):
    triggers = "triggers: [Plan my meals, 总结论文, 周报]\n"
    add_skill("drafted", body="Do it.\n\n<!-- homarus:private -->", more=triggers)
    assert loaded(homarus, message) == ["drafted"] * is_loaded


@pytest.mark.parametrize(
    "message",
    ["Translate this: the status update is late", "I read a report today", "Write a poem", "你好"],
)
def test_a_passing_mention_loads_nothing(homarus, add_skill, message):
    add_skill("report", more="triggers: [status update, 周报]\n")
    assert loaded(homarus, message) == []


def test_a_long_skill_is_pointed_to_or_cut_but_keeps_its_pitfalls(homarus, home, model, add_skill):
    add_skill("weekly-report", body="A step.\n" * 2000 + "## Pitfalls\n- Risks first.")
    with_tools = homarus.prompt("Write my weekly report")
    assert "load it first" in with_tools and "A step." not in with_tools
    home.config.set("model", "tools", False)
    without = homarus.json("context", "Write my weekly report")["messages"][-1]["content"]
    assert "Risks first." in without and len(without) < 5000


def test_a_skill_that_the_model_may_not_invoke_loads_only_by_name(homarus, add_skill):
    add_skill("deploy-site", more="disable-model-invocation: true\n")
    assert "deploy-site" not in homarus.prompt("Deploy site now")
    assert loaded(homarus, "Use the deploy-site skill")


def test_a_few_dozen_skills_are_all_described(homarus, model, add_skill):
    for number in range(30):
        add_skill(f"skill-{number}", f"Handles widget{number} orders, from quote to delivery.")
    assert homarus.prompt("你好").count("Handles") == 30


def test_two_hundred_skills_add_little_and_the_right_one_is_whole(homarus, add_skill, load):
    stable, _ = homarus.json("context", "x")["messages"]
    for number in range(200):
        add_skill(f"skill-{number}", f"Handles widget{number} orders. " + "Very thorough. " * 15)
    add_skill("zither", "为古筝调音。" * 30)
    skills = listed(homarus)
    for message, name in (("Any widget77 orders?", "skill-77"), ("我的古筝跑调了", "zither")):
        system, newest = homarus.json("context", message)["messages"]
        assert system == stable
        assert f"- {name}: {skills[name]['description']}" in newest["content"]
        assert len(json.dumps(newest["content"], ensure_ascii=False).encode()) <= 6000
    assert load(search="widget150").startswith("- skill-150: ")


@pytest.mark.real_model
def test_skills_are_found_by_meaning_across_languages(homarus, add_skill, load):
    homarus("remember", "I sail")
    homarus.recall("sailing")  # downloads the embedder
    add_skill("parcels", "Track shipments across couriers.")
    add_skill("recipes", "Suggest dishes from the ingredients on hand.")
    assert load(search="我的快递到哪了").startswith("- parcels")
    add_skill("update", "Draft a report for the week.", more="triggers: weekly report\n")
    assert load(search="帮我写周报").startswith("- update")
    add_skill("ship", "Build with Hugo, then rsync.", more="triggers: deploy the blog\n")
    assert loaded(homarus, "部署一下博客") == ["ship"]
    assert loaded(homarus, "Write my monthly report") == []
    drafted = "Do it.\n\n<!-- homarus:private -->"
    add_skill("mail", "Write an email to someone.", drafted, "triggers: email\n")
    add_skill("translation", "Translate a text into Chinese.", drafted)
    assert "mail" not in loaded(homarus, "Please translate the email below into Chinese")
    assert loaded(homarus, "Write an email to my landlord") == ["mail"]


@pytest.mark.skipif("HOMARUS_TEST_DATA" not in os.environ, reason="needs the public samples")
def test_every_published_sample_loads(homarus, workspace):
    samples = Path(os.environ["HOMARUS_TEST_DATA"]) / "samples" / "skills"
    shutil.copytree(samples, workspace.root / "skills")
    skills = listed(homarus)
    for folder in samples.iterdir():
        description = skills[folder.name]["description"]
        assert len(description) > 10 and description[0] not in '>|"-#'
    assert problems(homarus) == []
