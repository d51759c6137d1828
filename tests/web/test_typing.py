"""What is being typed is never lost, and never keeps the page around it from following."""

from playwright.sync_api import expect
from web.browsing import apart, box, press, say, send, settle, visit

from homarus.learning import pipeline
from homarus.schedule import outbox
from homarus.store.evidence import said_now


def begin_a_correction(turn):
    turn.get_by_text("Correct this").click()
    field = turn.get_by_label("What should it do differently?")
    field.fill("Be brief")
    return field


def test_a_half_typed_correction_stays_while_its_turn_loses_retry(page):
    say(page, "First")
    field = begin_a_correction(first := page.locator("#log article").first)
    say(page, "Second")
    expect(first.get_by_role("button", name="Retry")).to_have_count(0)
    expect(field).to_be_visible()
    expect(field).to_have_value("Be brief")


def test_what_is_forgotten_leaves_an_open_page_at_once(page, homarus, workspace):
    secret = "My locker code is 48213"
    begin_a_correction(say(page, secret))
    apart(homarus, "remember", secret)
    outbox.post(workspace, secret, "inbox")
    expect(page.locator(".news[data-kind=letter]")).to_contain_text(secret)
    assert "48213" in page.title()
    apart(homarus, "forget", secret, "--all", "--yes")
    expect(page.locator("html")).not_to_contain_text("48213")
    assert "48213" not in page.title() + page.content()


def test_each_tab_keeps_its_own_draft_and_so_does_an_edit(page, site):
    box(page).fill("Mine")
    other = page.context.new_page()
    other.goto(site.pages + "chat")
    turn = say(other, "Theirs")
    page.reload()
    expect(box(page)).to_have_value("Mine")
    page.get_by_text("See the commands").click()
    expect(box(page)).to_have_value("Mine\n/help")

    turn.get_by_text("Edit my message").click()
    turn.get_by_label("Your message").fill("Reworded")
    other.reload()
    expect(turn.get_by_label("Your message")).to_be_visible()
    expect(turn.get_by_label("Your message")).to_have_value("Reworded")


def test_typing_goes_on_into_a_new_conversation(page, homarus):
    say(page, "First")
    send(page, "/new")
    page.keyboard.type("straight on after it", delay=20)
    expect(page.locator(".welcome")).to_be_visible()
    expect(box(page)).to_have_value("straight on after it")
    box(page).press("Enter")
    settle(page)
    expect(page.locator("#log .asked")).to_have_text(["straight on after it"])
    assert len(homarus.sessions()) == 2


def test_typing_goes_on_while_a_file_is_saved(page, site, workspace):
    path = workspace.work_folder() / "draft.md"
    path.write_text("old")
    page.goto(site.pages + "file?name=draft.md&tab=edit")
    held, editor = [], page.locator("#editor textarea")
    page.route("**/save_file", lambda route: held.append(route), times=1)
    editor.fill("saved")
    press(page, "Save")
    editor.press("End")
    page.keyboard.type(" and")
    held[0].continue_()
    settle(page)
    page.keyboard.type(" more")
    expect(editor).to_have_value("saved and more")
    assert path.read_text() == "saved"
    page.reload()
    press(page, "Save")
    settle(page)
    assert path.read_text() == "saved and more"


def test_a_panel_asks_before_it_drops_what_was_typed(page, site):
    tab, answers = page.context.new_page(), [False, True]
    tab.on("dialog", lambda asked: asked.accept() if answers.pop(0) else asked.dismiss())
    tab.goto(site.pages + "chat")
    visit(tab, "Jobs")
    press(tab, "Add a job")
    (text := tab.get_by_label("What should it do?")).fill("Water the ferns")
    with tab.expect_event("dialog"):
        tab.mouse.click(5, 5)
    expect(text).to_be_visible()
    expect(text).to_have_value("Water the ferns")
    tab.keyboard.press("Escape")
    expect(text).to_have_count(0)


def test_a_reworded_proposal_keeps_its_words_when_another_arrives(page, workspace):
    def propose(text):
        pipeline.propose(workspace, "rule", text, said_now(text, "import"))
        return page.locator("#content article", has_text=text)

    visit(page, "Review")
    first = propose("Never use tables")
    first.get_by_text("Edit first").click()
    first.get_by_role("textbox").fill("Never use wide tables")
    expect(propose("Never use emoji").locator("[name=text]")).to_have_value("Never use emoji")
    expect(first.get_by_role("textbox")).to_have_value("Never use wide tables")
