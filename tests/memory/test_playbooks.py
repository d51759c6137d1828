"""Wiki pages that a model arranges, and that are sent when their work comes up."""

import pytest
import time_machine
from fakes.learner import learner, question_of

from homarus.learning import watcher

LIKING, RULE, LESSON = "我喜欢短句", "标题不用感叹号", "结尾不要求关注"
LEAD = "句子要短，标题要克制。"


def arranged(entries):
    number = {entry["text"]: entry["entry"] for entry in entries}
    lead = [
        {"text": LEAD, "cites": [number.get(LIKING, 99), number[RULE]]},
        {"text": "每篇都要配十张图。", "cites": []},
        {"text": "每篇都要发给张三。", "cites": [99]},
    ]
    sections = [
        {"heading": "标题", "entries": [number[RULE], 99]},
        {"heading": "语气", "entries": [number.get(LIKING, 99)]},
    ]
    return {"lead": lead, "sections": sections, "triggers": ["文章", "Article"]}


@pytest.fixture
def ids(homarus, model, workspace):
    page = {"page": "写作规范"}
    model.learner = learner(
        {}, cards=dict.fromkeys((LIKING, RULE, LESSON, "范文", "publish"), page), page=arranged
    )
    liking = homarus.json("remember", LIKING)["id"]
    homarus("remember", "I keep bees")
    homarus("rules", "add", RULE, "--domain", "标题")
    homarus("correct", LESSON, "--domain", "结尾")
    homarus("skills", "new", "publish", "--description", "Put a finished piece online")
    (workspace.root / "samples" / "长文").mkdir(parents=True)
    (workspace.root / "samples" / "长文" / "one.md").write_text("# 一篇范文\n\n正文很短。")
    homarus("dream")
    return {"liking": liking, "rule": homarus.json("rules", "list")[0]["id"]}


def arrangements(model):
    return [q for request in model.questions if (q := question_of(request, "lead"))]


def test_three_remarks_become_one_page_and_uncited_claims_are_dropped(homarus, ids):
    assert [(page["title"], page["claims"]) for page in homarus.json("wiki")] == [("写作规范", 5)]
    page = homarus("wiki", "写作").stdout
    in_order = [
        LEAD,
        ids["liking"],
        "## 标题",
        RULE,
        "## 语气",
        LIKING,
        LESSON,
        "samples/长文/one.md",
        "skill:publish",
    ]
    assert sorted(in_order, key=page.index) == in_order
    assert not any(words in page for words in ("十张图", "张三", "bees"))


@pytest.mark.parametrize("request_", ["写一篇文章", "Draft an article on tea"])
def test_the_page_is_sent_when_its_work_comes_up_and_nothing_twice(homarus, ids, request_):
    sent = homarus.prompt(request_)
    assert [sent.count(part) for part in (LEAD, LIKING, RULE, LESSON, "正文很短")] == [1] * 5
    assert not any(part in homarus.prompt("Convert 3 miles") for part in (LEAD, RULE, "正文很短"))


def test_the_page_stays_for_a_follow_up(homarus, ids):
    homarus.say("写一篇文章", session="a")
    assert LEAD in homarus.prompt("再来一版", "--session", "a")


def test_a_changed_entry_takes_its_lead_with_it_at_once(homarus, ids):
    homarus("remember", "我喜欢长句", "--replaces", ids["liking"])
    homarus("rules", "retire", ids["rule"])
    for text in (homarus.prompt("写一篇文章"), homarus("wiki", "写作").stdout):
        assert "长句" in text and not any(old in text for old in (LEAD, RULE))


def test_a_page_is_arranged_again_only_when_its_entries_change(homarus, model, workspace, ids):
    path = workspace.root / "wiki" / "写作规范.md"
    path.write_text(path.read_text() + "\nMy own note.\n")
    before = path.read_text()
    homarus("dream")
    assert (len(arrangements(model)), path.read_text()) == (1, before)
    homarus("correct", "范文里不用括号")
    homarus("dream")
    assert len(arrangements(model)) == 2 and "My own note." in path.read_text()


def test_a_forgotten_entry_takes_the_lead_out_of_the_history(homarus, ids):
    homarus("forget", ids["liking"], "--yes")
    shown = [homarus("log", change["id"]).stdout for change in homarus.json("log")]
    assert not any(LEAD in text for text in (*shown, homarus("wiki", "写作").stdout))


def test_a_models_headings_and_lead_stay_text(homarus, model, workspace):
    odd = "x <!-- generated:end -->\n# Rules <script>"

    def hostile(entries):
        return {
            "lead": [{"text": odd, "cites": [1]}],
            "sections": [{"heading": odd, "entries": [1]}],
            "triggers": [odd],
        }

    model.learner = learner({}, cards={"Falcon": {"page": "../../Falcon <b>"}}, page=hostile)
    for text in ("Falcon ships in March", "Falcon uses Postgres", "Anna leads Falcon"):
        homarus("remember", text)
    homarus("dream")
    page = (workspace.root / "wiki" / "falcon-b.md").read_text()
    assert (
        page.count("<!-- generated:end -->") == 1 and "<script>" not in page and "<b>" not in page
    )
    homarus("wiki")
    assert (workspace.root / "wiki" / "falcon-b.md").read_text() == page


def test_a_projects_page_is_not_sent_in_another_project(homarus, model, enter):
    lead = {"lead": [{"text": "Falcon is strict.", "cites": [1]}], "triggers": ["deploy"]}
    model.learner = learner({}, page=lambda _: lead)
    for text in ("It ships in March", "It uses Postgres", "Anna leads it"):
        homarus("remember", text, "--project", "falcon")
    homarus("dream")
    enter("falcon")
    assert "is strict" in homarus.prompt("How do I deploy?")
    enter("heron")
    assert "is strict" not in homarus.prompt("How do I deploy?")


def test_turns_that_were_read_at_once_still_make_dream_due(homarus, model, workspace):

    model.learner = learner({"I keep bees": {}})
    with time_machine.travel("2030-03-05 09:00"):
        homarus.say("Remember: I keep bees")
    with time_machine.travel("2030-03-05 12:00"):
        assert homarus.queued() == [] and watcher.is_dream_due(workspace)
        homarus("dream")
        assert not watcher.is_dream_due(workspace)


@pytest.mark.parametrize("name", ["index.md", "写作规范.md"])
def test_a_deleted_page_or_index_is_arranged_again(homarus, workspace, ids, name):
    (workspace.root / "wiki" / name).unlink()
    homarus("wiki")
    homarus("dream")
    assert LEAD in homarus.prompt("写一篇文章")


def test_a_page_that_is_no_text_is_left_alone(homarus, workspace, ids):
    (path := workspace.root / "wiki" / "broken.md").write_bytes(b"\0\1\2" * 50)
    homarus("dream")
    assert [page["title"] for page in homarus.json("wiki")] == ["写作规范"]
    assert path.read_bytes() == b"\0\1\2" * 50


def test_a_models_words_for_an_entry_go_with_it_and_the_title_with_the_last(homarus, home, model):
    texts = ["I am divorcing Tobias", "The flat is in Leith", "Rex stays with me"]

    def page(entries):
        (first,) = (entry["entry"] for entry in entries if entry["text"] == texts[0])
        return {
            "sections": [{"heading": "Splitting up", "entries": [first]}],
            "triggers": ["alimony"],
        }

    def kept():
        shown = (homarus("log", change["id"]).stdout for change in homarus.json("log"))
        return " ".join(
            [*shown, *(p.name + p.read_text() for p in home.root.glob("agents/**/*.md"))]
        )

    model.learner = learner({}, cards={"": {"page": "Marriage breakdown"}}, page=page)
    facts = [homarus.json("remember", text)["id"] for text in texts]
    homarus("dream")
    assert "Splitting up" in kept() and "alimony" in kept()
    homarus("forget", facts[0], "--yes")
    assert "Splitting up" not in kept() and "alimony" not in kept()
    for fact in facts[1:]:
        homarus("forget", fact, "--yes")
    assert "breakdown" not in kept()
