"""In Chromium: starting with no model, and the settings page."""

import pytest
from fakes.hub import FakeHub
from fakes.learner import learner
from fakes.model import KEY, call, failure, text_of
from huggingface_hub import constants
from playwright.sync_api import expect
from web.browsing import follow, press, say, visit

from homarus.schedule import chats
from homarus.skills import folders


@pytest.fixture
def unconfigured(model, monkeypatch):
    for name in model.environment():
        monkeypatch.delenv(name)
    model.learner = {"hives": 3}


def choose(page, model, key, name="fake"):
    form = page.locator("#model-form")
    form.get_by_label("Provider").select_option("compatible")
    for label, value in (("Model name", name), ("Base URL", model.url), ("API key", key)):
        form.get_by_label(label).fill(value)
    press(form, "Test and save")
    return page.locator("#model-trial")


def test_a_new_home_takes_a_key_tests_it_and_never_shows_it_again(
    unconfigured, page, model, home, site
):
    expect(page.locator("h1")).to_have_text("Choose a model")
    press(page, "Test and save")
    expect(page.get_by_role("alert")).to_contain_text("needs an API key")
    expect(choose(page, model, "wrong-key-0123")).to_contain_text("nothing was changed")
    assert "wrong-key" not in home.config.env_path.read_text()
    model.script("Hello.", call("weather", city="Lisbon"))
    expect(choose(page, model, f" {KEY} ")).to_contain_text("openai:fake works")
    expect(page.get_by_label("API key")).to_have_value("")
    follow(page, page.get_by_role("link", name="Start chatting"))
    expect(say(page, "Hi").locator(".reply")).to_have_text("OK.")

    visit(page, "Settings")
    assert KEY not in page.content()
    expect(choose(page, model, "wrong-key-0123")).to_contain_text("nothing was changed")
    expect(choose(page, model, "", "other")).to_contain_text("openai:other works")

    fallback = page.locator("#fallback-form")
    fallback.get_by_label("Provider").select_option(label="The same server")
    fallback.get_by_label("Model name").fill("spare")
    press(fallback, "Test and add")
    expect(page.locator("#fallbacks")).to_contain_text("openai:spare")
    model.gates.append(lambda r: failure(503, "overloaded") if r["model"] == "other" else None)
    visit(page, "Chat")
    expect(say(page, "Hi")).to_contain_text("fallback model openai:spare")


def test_the_embedded_models_download_shows_its_progress(unconfigured, page, monkeypatch):
    hub = FakeHub(b"\0" * 2 * constants.DOWNLOAD_CHUNK_SIZE)
    template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    page.get_by_label("Provider").select_option("local")
    press(page, "Test and save")
    expect(page.locator("#model-trial")).to_contain_text("10.5 MB of 21.0 MB")
    page.reload()
    expect(page.locator("#model-trial progress")).to_have_js_property("position", 0.5)
    hub.close()
    expect(page.locator("#model-trial")).to_contain_text("Cannot load")


def test_language_zone_agents_and_their_files_are_set_on_the_page(page, model, homarus, site, home):
    page.goto(site.pages + "settings?tab=general")
    for language, rules in (
        ("zh", ["始终用中文回答。"]),
        ("en", ["Always reply in English."]),
        ("", []),
    ):
        page.get_by_label("This agent's replies").select_option(language)
        press(page.locator("[action=choose_language]"), "Save")
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert homarus.rules() == rules
    for zone, told in (("Mars/Olympus", "not a time zone"), ("america/lima", "America/Lima")):
        page.get_by_label("Time zone").fill(zone)
        press(page.locator("#zone"), "Save")
        expect(page.locator(".failure, #said").first).to_contain_text(told)
    assert homarus.json("status")["zone"] == "America/Lima"

    follow(page, page.get_by_role("link", name="Agents"))
    name = "a-research-agent-with-a-very-long-name"
    page.get_by_label("A new agent's name").fill(name)
    press(page, "Add")
    follow(page, page.locator("#every-agent").get_by_role("link", name=name))
    page.locator(".agents summary").click()
    assert page.locator("#agents").evaluate("list => list.scrollWidth <= list.clientWidth")
    page.get_by_text("Its identity").click()
    page.get_by_label("Text").fill("# Identity\n\n- **Name:** Quill\n")
    press(page.locator("dialog"), "Save")
    expect(page.locator("#said")).to_contain_text("Saved IDENTITY.md")
    visit(page, "Chat")
    say(page, "Who are you?")
    assert "Quill" in text_of(model.chats[-1])

    page.goto(f"{site.url}/agents/{name}/settings?tab=agents")
    press(page, "Remove…")
    with page.expect_navigation():
        press(page, "Remove")
    assert home.agents() == ["main"]


def test_a_chat_is_paired_by_its_code_and_removed(page, site, home):
    page.goto(site.pages + "settings?tab=pairing")
    code = chats.ask(home, "telegram:7", "Sam", "7")
    expect(page.locator("#paired")).to_contain_text("Waiting for its code")
    assert code not in page.content()
    page.get_by_label("Pairing code").fill(code.lower())
    page.get_by_label("This is my own chat").check()
    press(page, "Pair")
    expect(page.locator("#paired .tag")).to_have_text("You")
    assert chats.paired(home, "telegram:7").private
    press(page, "Remove…")
    press(page, "Remove")
    expect(page.locator("#paired")).to_contain_text("Nobody yet")


def test_a_shared_skill_warns_before_it_goes_and_a_broken_one_can_be_removed(
    page, workspace, home, site, homarus, model
):
    model.learner = learner({})
    home.add_agent("work")
    folders.create(workspace, "tea", folders.scaffold(workspace, "tea", [], "Brew green tea."))
    folders.share(workspace, "tea")
    gated = '---\ndescription: Notes.\nmetadata: {"requires": {"anyBins": ["memo-x"]}}\n---\nHi'
    for name, text in (("torn", "---\nname: torn\n---\n"), ("notes", gated)):
        (workspace.root / "skills" / name).mkdir(parents=True)
        (workspace.root / "skills" / name / "SKILL.md").write_text(text)
    visit(page, "Skills")
    panel = page.locator("dialog")
    page.get_by_text("needs the program memo-x").click()
    expect(panel).to_contain_text("Install a program there")
    page.keyboard.press("Escape")
    page.get_by_text("Broken").click()
    press(panel, "Remove")
    expect(page.get_by_text("Broken")).to_have_count(0)
    page.get_by_text("Brew green tea.").click()
    press(panel, "Remove…")
    expect(page.locator("#remove-skill")).to_contain_text("all of these lose it: main, work")
    press(panel, "Remove from every agent")
    expect(page.locator("#content")).not_to_contain_text("Brew")
    page.goto(f"{site.url}/agents/work/history")
    press(page.locator(".change").filter(has_text="Remove skill tea"), "Undo")
    expect(page.locator(".undone")).to_be_visible()
    assert "tea" in homarus("skills", "list").stdout
