"""The same routes without a browser: the sign-in, bad input, paging, and each remaining button."""

import html
import json
import random
import re
import subprocess
import sys
from datetime import timedelta

import httpx2
import pytest
import time_machine
from fakes.chat_service import eventually
from fakes.learner import learner
from fakes.model import KEY, FakeModel, call, failure

from homarus.commands.facts import remember
from homarus.language import translations
from homarus.learning import pipeline
from homarus.lessons import rules
from homarus.schedule import jobs, outbox
from homarus.skills import catalog, folders
from homarus.store import clock, queue, team, tokens
from homarus.store.evidence import said_now
from homarus.store.messages import Message
from homarus.store.transcripts import Transcript
from homarus.web import signin
from homarus.web.actions import ACTIONS
from homarus.web.differences import diff_files
from homarus.web.prose import markdown
from homarus.web.retelling import retold
from homarus.web.routes import MENU, PAGES, PANELS
from homarus.web.turns import with_event

READS = [*PAGES, *PANELS, "watch", "news", "image", "download"]
WRITES = [*ACTIONS, "send", "upload", "stop", "approve", "../../signout"]


def post(client, action, **fields):
    response = client.post(action, data=fields)
    assert response.status_code == 200, response.text
    return html.unescape(response.text)


def refusal(client, action, **fields):
    response = client.post(action, data=fields)
    assert response.status_code == 400, response.text
    return response.json()["error"]["message"]


def field(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page)[1])


def test_every_page_and_action_needs_the_sign_in(stranger, home):
    client_token = tokens.admit(home, "editor", trusted=True)
    for headers in ({}, {"authorization": f"Bearer {client_token}"}):
        assert {stranger.get(name, headers=headers).status_code for name in READS} == {401}
        assert {stranger.post(name, headers=headers).status_code for name in WRITES} == {401}
        assert stranger.post("../../signin", headers=headers).status_code in (401, 403)
    assert not stranger.cookies


def test_every_action_needs_the_pages_own_token_and_origin(homarus, owner):
    for headers in ({"x-csrf": ""}, {"x-csrf": "0" * 32}, {"origin": "http://localhost:1"}):
        sent = (owner.post(name, data={"text": "I keep bees"}, headers=headers) for name in WRITES)
        assert {response.status_code for response in sent} == {403}
    assert owner.get("remember?text=I+keep+bees").status_code == 404
    assert homarus.facts() == []


def test_the_link_sets_a_guarded_cookie_and_gives_no_token_away(stranger, site):
    cookie = stranger.get(site.link).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    page = stranger.get("chat")
    assert site.token not in site.link + cookie + page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert page.headers["cache-control"] == "no-store"


def test_passes_expire_cannot_be_altered_and_end_with_a_sign_out(site, owner, stranger):
    given, (cookie,) = site.link.partition("pass=")[2], owner.cookies.values()
    assert not signin.is_valid(site.gateway, "cookie", given)
    for wrong in ("", ".", f"9{given}", given[:-1], "龙.虾"):
        assert stranger.get("../../signin", params={"pass": wrong}).status_code == 401
    for days, valid in ((0.4, [True, True]), (0.6, [False, True]), (31, [False, False])):
        with time_machine.travel(clock.now() + timedelta(days=days)):
            passes = (("link", given), ("cookie", cookie))
            assert [signin.is_valid(site.gateway, *one) for one in passes] == valid
    post(owner, "../../signout")
    assert (owner.get("chat").status_code, stranger.get(site.link).status_code) == (401, 401)


@pytest.mark.parametrize("language, advice", [("en-GB", "No data yet"), ("zh-CN", "还没有数据")])
def test_a_new_home_says_what_will_fill_each_page(owner, language, advice):
    owner.headers["accept-language"] = language
    assert {owner.get(name).status_code for name in MENU} == {200}
    assert owner.get("growth").text.count(advice) == 4
    assert owner.get("chat").text.count("data-say") == 3
    for name in ("memory", "memory?tab=logs", "memory?tab=wiki", "lessons", "review", "jobs"):
        assert 'class="empty"' in owner.get(name).text


def test_bad_input_gets_a_sentence(owner, home):
    (home.root / "outside.md").write_text("- Private")
    for address, cause in {
        "memory?page=0": "whole number",
        "history?page=x": "whole number",
        "../nobody/chat": "no agent named",
        "entry": "lacks id",
        "entry?id=f-none": "no fact, lesson or rule",
        "entry?id=x&file=../../outside.md": "in this agent's memory",
        "file?name=../../../outside.md": "not among the files",
        "own_file?name=../../outside.md": "is not one of",
        "rule?id=r-none": "no rule",
        "chat?session=" + "x" * 300: "1 to 60 characters",
        "used?session=none&turn=t-1": "no longer in this conversation",
        "change?id=c-none": "no change",
    }.items():
        response = owner.get(address)
        assert (response.status_code, cause in html.unescape(response.text)) == (400, True), address
    assert "no words" in refusal(owner, "remember", text="…")
    assert "cannot name a domain" in refusal(owner, "correct", text="Be brief", scope="domain")
    assert "no longer open" in refusal(owner, "approve", id="q-1", verdict="yes")
    assert "1 to 60" in refusal(owner, "send", session="a\nb", text="Hi")
    assert "not a time" in refusal(owner, "save_job", text="Water", when="soon")
    assert "Private" not in owner.get("memory?tab=wiki&name=../../../outside").text


def test_pages_of_facts_and_turns_hold_each_once(owner, workspace):
    (workspace.root / "MEMORY.md").write_text("".join(f"- Fact {n}.\n" for n in range(120)))
    Transcript(workspace, "long").append(
        *(Message("user", f"Turn {n}.", f"t-{n}") for n in range(45))
    )
    for address, word, total in (("memory?", "Fact", 120), ("chat?session=long&", "Turn", 45)):
        pages = [owner.get(f"{address}page={number}").text for number in (1, 2, 3)]
        shown = r"Fact (\d+)" if word == "Fact" else r'"plain">Turn (\d+)'
        found = [int(n) for page in pages for n in re.findall(shown, page)]
        assert sorted(found) == list(range(total))
        assert ['rel="next"' in page for page in pages] == [True, True, False]
    assert "Turn 3." in owner.get("chat?session=long&turn=t-3").text


def test_a_reply_names_the_memory_that_was_recalled_for_it(owner, workspace):
    said = Message("user", "The spare key to the boathouse hangs behind the barometer", "t-1")
    Transcript(workspace, "old").append(said)
    lines = owner.post("send", data={"session": "new", "text": "Where is the boathouse spare key?"})
    assert json.loads(lines.text.splitlines()[-1])["done"]
    page = owner.get("chat?session=new").text
    assert "1 recalled memory" in page
    used = owner.get(html.unescape(re.search(r'data-load="(used[^"]*)', page)[1])).text
    assert "behind the barometer" in used
    source = owner.get(html.unescape(re.search(r'data-open="([^"]*)', used)[1])).text
    assert "chat?session=old&amp;turn=t-1" in source


def test_a_topics_facts_are_found_one_by_one_and_recalled_as_their_page(homarus, owner, workspace):
    for line in ("uses Redis", "ships weekly", "is in Go", "has two testers", "runs in Oslo"):
        remember(workspace, f"Falcon {line}", topic="Falcon")
    post(owner, "compile_wiki")
    assert owner.get("memory?q=Falcon").text.count("entry?id=f-") == 5
    workspace.home.config.set("context", "memory", 0)
    post(owner, "send", session="new", text="What do we know about Falcon?")
    turn = homarus.messages("new")[0]["turn"]
    used = owner.get(f"used?session=new&turn={turn}").text
    assert "tab=wiki&amp;name=falcon" in used and "No longer" not in used


def test_a_line_of_a_daily_log_is_edited_unless_it_has_changed(owner, workspace):
    log = workspace.root / "memory" / "2026-03-06.md"
    log.parent.mkdir(exist_ok=True)
    log.write_bytes("# 2026-03-06\r\n\r\n- 去了西湖\r\n- Bought tea\r\n".encode("utf-16"))
    opens = re.findall(r'data-open="([^"]*)', owner.get("memory?tab=logs").text)
    panel = owner.get(html.unescape(opens[1])).text
    fields = {name: field(panel, name) for name in ("id", "file", "seen")}
    post(owner, "edit_line", text="去了灵隐寺", **fields)
    assert "has changed" in refusal(owner, "edit_line", text="哪儿也没去", **fields)
    saved = log.read_bytes().decode("utf-16")
    assert re.fullmatch("# 2026-03-06\r\n\r\n- 去了灵隐寺 <!--.*-->\r\n- Bought tea\r\n", saved)


def test_nothing_is_erased_that_the_confirmation_did_not_show(homarus, owner, workspace):
    remember(workspace, "Zanzibar is in June")
    seen = field(post(owner, "plan_forgetting", target="Zanzibar"), "seen")
    remember(workspace, "Zanzibar needs a visa")
    assert "matches have changed" in refusal(owner, "erase", target="Zanzibar", seen=seen)
    assert len(homarus.facts()) == 2


def test_a_lesson_is_promoted_reworded_retired_and_brought_back(homarus, owner, workspace):
    post(owner, "correct", text="No emoji", scope="domain", name="Email")
    post(owner, "promote", id=homarus.json("learnings", "list")[0]["id"])
    (rule,) = rules.all_rules(workspace)
    seen = {"id": rule.id, "seen": rule.text, "seen_checks": "no-emoji"}
    post(owner, "edit_rule", text="No tables", checks="no-emoji", **seen)
    assert "has changed" in refusal(owner, "edit_rule", text="No lists", checks="", **seen)
    post(owner, "undo", id=field(post(owner, "retire_rule", id=rule.id), "id"))
    post(owner, "add_rule", text="Be brief", scope="global", name="", checks="max-words=5\r\n")
    assert [(str(r.scope), r.text, str(*r.checks)) for r in rules.all_rules(workspace)] == [
        ("global", "Be brief", "max-words=5"),
        ("domain:email", "No tables", "no-tables"),
    ]
    table = {"text": "|a|b|\n|-|-|", "name": "email"}
    assert "no-tables" in post(owner, "try_text", scope="domain", **table)
    assert "no-tables" not in post(owner, "try_text", scope="agent", **table)


def test_a_button_that_changes_nothing_offers_no_undo_of_another_change(owner, homarus):
    lesson = homarus.json("correct", "No tables")["id"]
    assert field(post(owner, "close_lesson", id=lesson, status="wont_fix"), "id").startswith("c-")
    homarus("remember", "I keep bees")
    assert "<form" not in (again := post(owner, "close_lesson", id=lesson, status="wont_fix"))
    assert "c-" not in again


def test_jobs_skills_and_health_are_tended(owner, workspace, home):
    post(owner, "save_job", text="Water the ferns", when="every 2d")
    (job,) = (job for job in jobs.of(workspace) if not job.is_upkeep)
    post(owner, "pause_job", id=job.id)
    assert "Paused" in owner.get("jobs").text
    jobs.record(workspace, job, "failed", "The can is empty")
    assert "The can is empty" in owner.get(f"job?id={job.id}").text
    post(owner, "remove_job", id=job.id)
    outbox.post(workspace, "The ferns are dry", "inbox")
    post(owner, "discard", number=field(owner.get("jobs").text, "number"))
    assert "ferns" not in owner.get("jobs").text

    folders.create(workspace, "tea", folders.scaffold(workspace, "tea", [], "Brew green tea."))
    assert "Brew green tea." in owner.get("skill?name=tea").text
    post(owner, "share_skill", name="tea")
    assert catalog.find(workspace, "tea").level == "global"
    post(owner, "remove_skill", name="tea")
    assert "Brew" not in owner.get("skills").text

    home.config.env_path.chmod(0o644)
    assert "Other users can open" in owner.get("health").text
    post(owner, "mend")
    assert "Other users can open" not in owner.get("health").text


def test_a_diff_names_a_chinese_file(owner, workspace):
    with workspace.transaction("Add a page") as files:
        files.write(workspace.root / "wiki" / "家人.md", "# 家人\n--- not a header\n")
    assert "<summary>agents/main/wiki/家人.md<" in owner.get(f"diff?id={files.id}").text
    assert diff_files("- old\n+ new") == [("", ["- old", "+ new"])]


def test_bold_that_ends_in_chinese_punctuation_is_bold_but_not_in_code():
    assert markdown("**注意<b>：**这里 `**注意：**这里` 2 ** 3 ** 4").strip() == (
        "<p><strong>注意&lt;b&gt;：</strong>这里 <code>**注意：**这里</code> 2 ** 3 ** 4</p>"
    )
    assert markdown("**重要：**这是加粗。**“引号”**后面").strip() == (
        "<p><strong>重要：</strong>这是加粗。<strong>“引号”</strong>后面</p>"
    )


def test_the_link_that_serve_prints_signs_in():
    command = [sys.executable, "-m", "homarus", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            link = next(line.split()[-1] for line in server.stderr if "web page" in line)
            with httpx2.Client(trust_env=False, follow_redirects=True, timeout=60) as browser:
                assert "Choose a model" in browser.get(link).text
        finally:
            server.terminate()


def test_a_draft_grows_as_it_streams_and_gives_way_to_the_checked_reply():
    parts = [{"type": "Asked"}]
    for text in ("Let me ", "look."):
        parts = with_event(parts, {"type": "Draft", "text": text})
    for event in (
        {"type": "ToolStarted", "arguments": "{}"},
        {"type": "ToolFinished", "output": "42"},
        {"type": "Draft", "text": "42 🎉"},
        {"type": "Answer", "text": "42"},
    ):
        parts = with_event(parts, event)
    assert [part["text"] for part in parts if "text" in part] == ["Let me look.", "42"]


def test_a_playbook_shows_its_lead_and_headings_and_a_reply_names_what_it_used(
    homarus, model, workspace, owner
):
    layout = {
        "lead": [{"text": "Be <b>brief</b>.", "cites": [1]}],
        "sections": [{"heading": "Tone", "entries": [1, 2, 3]}],
        "triggers": ["essay"],
    }
    model.learner = learner({}, cards={"": {"page": "Essays"}}, page=lambda _: layout)
    homarus("remember", "I like short sentences")
    homarus("correct", "Open with the point")
    (workspace.root / "samples" / "essay").mkdir(parents=True)
    (workspace.root / "samples" / "essay" / "one.md").write_text("On tea\n\nIt is hot.")
    homarus("dream")
    page = owner.get("memory?tab=wiki&name=essays").text
    assert all(part in page for part in ("Be &lt;b&gt;brief", "Tone", "the point", "On tea"))
    turn = homarus.json("chat", "-m", "Write an essay", "--session", "a")["turn"]
    used = owner.get(f"used?session=a&turn={turn}")
    assert (
        "No longer" not in used.text and "name=essays" in used.text and "essay/one.md" in used.text
    )


def test_a_search_finds_the_very_words_and_offers_related_things_apart(owner, workspace):
    for text in ("女儿对花生过敏", "我喜欢养花", "生日在五月", "I keep bees", "Beekeeping is calm"):
        remember(workspace, text)

    def found(words):
        return set(
            re.findall(r"entry\?id=f-.*?<span>(.*?)</span>", owner.get(f"memory?q={words}").text)
        )

    assert found("花生") == {"女儿对花生过敏"}
    assert found("keeping bee") == {"I keep bees"}
    assert found("zzzzqq") == found('keep" OR "calm') == set()
    assert "我喜欢养花" in owner.get("memory?q=花生&tab=related").text


def test_only_what_it_wrote_can_be_opened_and_no_stored_key_is_shown(
    owner, workspace, home, homarus, model, scratch
):
    work, key = workspace.work_folder(), "stored-key-0123456789"
    home.config.set_secret("OTHER_API_KEY", key)
    (scratch / "private.txt").write_text("Private")
    (work / ".env").write_text("Private")
    (work / "link.txt").symlink_to(scratch / "private.txt")
    (work / "folder").symlink_to(home.root)
    (work / "hard.txt").hardlink_to(home.config.env_path)
    names = (
        "link.txt",
        ".env",
        "folder/config.toml",
        "hard.txt",
        "../MEMORY.md",
        "",
        "\0",
        "x" * 999,
    )
    for name in (*names, str(scratch / "private.txt"), "shared-context/../.env", "~/x"):
        assert {owner.get(x, params={"name": name}).status_code for x in ("file", "download")} == {
            400
        }
        assert refusal(owner, "save_file", name=name, text="Mine", seen="")

    model.script(call("write_file", path="note.md", content="From the terminal"), "Done.")
    homarus.say("Write a note", session="there")
    (work / "note.md").write_text(f"key = {key}")
    assert "From the terminal" in owner.get("file?name=note.md&session=there").text
    shown = owner.get("file?name=note.md&tab=edit").text
    assert key not in shown and "cannot be edited" in shown


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("name", ["稿子.md", "shared-context/稿子.md"])
def test_a_saved_file_keeps_its_encoding_and_its_edit_waits_to_be_learned(
    owner, workspace, home, model, name, encoding
):
    draft = "\n新品发布了！这款水壶几秒钟就能把水烧开，快来下单吧！\n"
    path = home.root / name if "/" in name else workspace.work_folder() / name
    if "/" in name:
        team.declare(workspace, path.name)
    path.write_bytes(draft.replace("\n", "\r\n").encode(encoding))
    if "/" in name:  # the other is as a command leaves it, unwatched
        model.script(call("edit_file", path=name, old="吧！", new="！"), "好了。")
        post(owner, "send", session="a", text="改一下")
        draft = draft.replace("吧！", "！")
    page = owner.get("file", params={"name": name, "tab": "edit"}).text
    assert f">\n{draft}</textarea>" in page
    version = draft.replace("！", "。")
    model.learner = failure(503, "overloaded")
    post(
        owner, "save_file", name=name, seen=field(page, "seen"), text=version.replace("\n", "\r\n")
    )
    assert path.read_bytes() == version.replace("\n", "\r\n").encode(encoding)
    (edit,) = (turn for turn in queue.pending(workspace) if turn.origin == "edit")
    assert (edit.previous_reply, edit.text) == (draft, version)


def test_a_key_is_never_sent_to_another_address_than_it_was_given_for(
    owner, home, model, monkeypatch
):
    for name, value in model.environment().items():
        monkeypatch.delenv(name)
        home.config.set_secret(name, value)
    other = FakeModel()
    post(owner, "try_model", provider="compatible", name="x", base_url=other.url)
    eventually(lambda: "Incorrect API key" in owner.get("settings").text)
    other.close()
    assert other.requests == [] and home.config.secret("HOMARUS_API_KEY") == KEY
    assert "no key has" in refusal(owner, "try_model", provider="kimi", key="a\nHOMARUS_TOKEN=b")


def test_what_was_stored_in_english_is_shown_in_chinese_and_the_owners_words_are_not(
    owner, homarus, workspace, model
):
    homarus("rules", "add", "Write in plain words")
    homarus("undo", homarus.json("remember", "running is my hobby")["change"])
    pipeline.propose(workspace, "rule", "Never use tables", said_now("no tables", "import"))
    model.default = failure(401, "Nope")
    post(owner, "send", session="a", text="Hi")
    owner.headers["accept-language"] = "zh-CN"
    shown = "".join(owner.get(name).text for name in ("history", "review", "chat?session=a"))
    for words in (
        "新规则：Write in plain words",
        "撤销：已记住：running is my hobby",
        "拒绝了 API 密钥",
    ):
        assert words in shown
    assert not re.search("New rule|Remembered|Make a rule|Only asked|Asked because|refused", shown)
    too_large = owner.post("send", content=b"x" * (16 * 2**20 + 1))
    assert "请求" in too_large.json()["error"]["message"]


def test_every_message_is_retold_in_the_other_language_or_left_whole():
    retellings = 0
    for english, chinese in translations().items():
        fields = re.compile(r"\{\d*(?:[!:][^{}]*)?\}")
        for stored, in_chinese in ((english, True), (chinese, False)):
            filled = fields.sub("x-1", stored)
            shown = retold(filled, in_chinese)
            assert ("x-1" in shown) == ("x-1" in filled), stored
            retellings += shown != filled
    assert retellings > 1.8 * len(translations())


def test_growth_leaves_jobs_out_and_gives_no_rate_for_turns_that_wait(owner, homarus, model):
    job = homarus.json("jobs", "add", "Check the tides", "--every", "1d")
    homarus("jobs", "run", job["id"])
    assert owner.get("growth").text.count("No data yet") == 3
    post(owner, "send", session="a", text="That was too long")
    page = owner.get("growth").text
    assert ">?</text>" in page and ">0.0</text>" not in page


def test_retelling_a_receipt_leaves_the_owners_words_as_they_are():
    rng = random.Random(19)
    words = (
        "I live in Porto", "running", "after", "Write", "in", "at", "and", "from", "(mostly)", "no",
        "tea;", "2 cats", "replies", "until", "Import", "It is late.", "每天", "中", "花生。",
    )  # fmt: skip
    for _ in range(500):
        own = "My " + " ".join(rng.choices(words, k=rng.randint(1, 6))) + " note"
        for stored, chinese in ((f"Undo: Remembered: {own}", True), (f"已记住：{own}", False)):
            assert retold(stored, chinese).endswith(own) and retold(stored, chinese) != stored
