"""In Chromium: the files that it wrote, a rule's own page, and importing."""

import json
import re

from fakes.learner import learner
from fakes.model import Held, call
from playwright.sync_api import expect
from web.browsing import PIXEL, apart, follow, press, say, visit

DRAFT = "# Launch\n\nAmazing news! Our new kettle boils water in seconds! Order yours today.\n"
VERSION = DRAFT.replace("seconds!", "seconds.")
CALM = "Use no exclamation marks in announcements"
EDIT = {"kind": "lesson", "text": CALM, "was": "in seconds!", "quote": "in seconds."}
REWRITTEN = {"fate": "rewritten", "domain": "news", "triggers": [], "begins": "", "ends": ""}
DROP = """(zone, [name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_written_file_is_opened_downloaded_and_edited_and_the_edit_teaches(
    page, model, workspace, homarus
):
    model.script(call("write_file", path="公告 1.md", content=DRAFT), "See [it](<公告 1.md>).")
    turn = say(page, "Write the announcement")
    with page.expect_download() as download:
        turn.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "公告 1.md"
    assert download.value.path().read_text() == DRAFT
    follow(page, turn.locator(".reply a"))
    expect(page.locator(".prose h1")).to_have_text("Launch")

    model.learner = learner({"in seconds.": EDIT}, work={"in seconds.": {"draft": REWRITTEN}})
    follow(page, page.get_by_role("link", name="Edit"))
    page.get_by_label("Text").fill(VERSION)
    page.reload()
    press(page, "Save")
    expect(page.locator(".news").first).to_contain_text(CALM)
    assert (workspace.root / "work" / "公告 1.md").read_text() == VERSION
    assert homarus.lessons() == [(CALM, "pending", 1)]

    page.get_by_label("Text").fill("Mine")
    (workspace.root / "work" / "公告 1.md").write_text("Someone else's")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("has changed in the meantime")
    expect(page.get_by_label("Text")).to_have_value("Mine")


def test_a_page_or_a_script_that_it_wrote_is_shown_as_text_and_never_run(page, workspace, site):
    script = "<script>alert(1)</script><b id=injected>"
    for name in ("a.html", "b.svg", "c.js", "d.png"):
        (workspace.work_folder() / name).write_text(script)
    (workspace.work_folder() / "chart.png").write_bytes(PIXEL)
    for name in ("a.html", "b.svg", "c.js"):
        visit(page, "Files")
        follow(page, page.get_by_role("link", name=name))
        expect(page.locator("pre code")).to_have_text(script)
        expect(page.locator("#injected")).to_have_count(0)
    for name in ("a.html", "b.svg", "c.js", "d.png"):
        headers = page.request.get(f"{site.pages}download?name={name}").headers
        assert headers["content-type"] in ("application/octet-stream", "image/png")
        assert headers["content-disposition"].startswith("attachment")
        assert headers["x-content-type-options"] == "nosniff"
    page.goto(site.pages + "file?name=chart.png")
    expect(page.get_by_alt_text("chart.png")).to_have_js_property("naturalWidth", 1)


def test_a_rules_page_has_its_words_examples_catches_trials_and_replay(page, model, home):
    home.config.set("tools", "allow_commands", ["npm", "pnpm"])
    rule = {
        "kind": "rule",
        "text": "Use pnpm, not npm",
        "complaint": True,
        "checks": ["forbid-command=npm", "forbid-create=package-lock.json"],
        "breaks": [{"command": "npm ci"}, {"write": "package-lock.json", "content": "{}"}],
        "keeps": [{"command": "grep npm README.md"}],
    }
    model.learner = learner({"we use pnpm": rule})
    model.script(call("shell", command="npm --version"), "Done.")
    say(page, "Set the project up")
    say(page, "No, from now on we use pnpm")
    model.script(*(call("shell", command=f"{x} add left-pad") for x in ("npm", "pnpm")), "Added.")
    say(page, "Add left-pad")

    visit(page, "Lessons")
    follow(page, page.locator("#rules").get_by_text("Use pnpm, not npm"))
    expect(page.locator("#taught blockquote").first).to_have_text("we use pnpm")
    expect(page.locator("#checks")).to_contain_text("never running npm")
    expect(page.locator("#examples ul")).to_contain_text(["npm ci", "grep npm README.md"])
    expect(page.locator("#catches pre")).to_have_text(["npm add left-pad", "pnpm add left-pad"])
    expect(page.locator("#catches ins")).to_have_text("pnpm")

    for kind, text, verdict in (
        ("", "run npm install", "Denied"),
        ("", "请运行npm install安装依赖", "Denied"),
        ("command", "pnpm install", "passes every check"),
        ("reply", "You could run npm install", "passes every check"),
        ("file", "{}", "Denied"),
    ):
        page.get_by_label("Try it as").select_option(kind)
        page.locator("#try textarea").fill(text)
        if kind == "file":
            page.get_by_label("File name").fill("package-lock.json")
        with page.expect_response(re.compile("try_text")):
            press(page, "Check")
        expect(page.locator("#try:not([aria-busy]) output")).to_contain_text(verdict)

    model.script(call("shell", command="pnpm install"))
    press(page, "Replay now")
    expect(page.locator("#replayed article")).to_contain_text(
        re.compile(r"Holds\s+Set the project up\s+pnpm install")
    )
    expect(page.locator("#try output")).to_contain_text("Denied")


def test_a_dropped_export_is_imported_learned_from_and_gone_over(page, model, homarus, home):
    said = ["I keep bees", "I row on Sundays"]
    export = [{"role": "user", "content": x, "timestamp": "2026-03-06T09:30:00"} for x in said]
    model.learner = learner({text: {} for text in said})
    visit(page, "Import")
    page.locator("#drop").evaluate(DROP, ["notes.xyz", "\0\1"])
    expect(page.get_by_role("alert")).to_contain_text("notes.xyz")
    page.locator("#drop").evaluate("zone => zone.dataset.piece = 50")
    page.locator("#drop").evaluate(DROP, ["chats.json", json.dumps(export)])
    expect(page.locator("#brought")).to_contain_text("Imported 2 messages")
    assert model.requests == [] and not list(home.cache.glob("uploads/*/*"))

    script, held = model.learner, Held(None)
    model.learner = lambda request: held(request) or script(request)
    press(page, "Learn from it")
    page.reload()
    expect(page.locator("label.progress")).to_contain_text("Learning 0 / 2")
    held.released.set()
    expect(page.locator("#learned blockquote")).to_have_count(2)
    press(page.locator("#learned li").filter(has_text="Sundays"), "Reject")
    expect(page.locator("#learned blockquote")).to_have_text(["I keep bees"])
    assert homarus.facts() == ["I keep bees"]
    press(page, "Undo the import")
    expect(page.locator("#brought")).to_have_count(0)
    assert apart(homarus.facts) == [] and homarus.sessions() == []


def test_an_import_from_before_the_gateway_began_can_be_learned_from_and_undone(
    page, model, homarus, tmp_path
):
    export = tmp_path / "chats.json"
    export.write_text(json.dumps([{"role": "user", "content": "I keep bees"}]))
    apart(homarus, "import", str(export))
    model.learner = learner({"I keep bees": {}})
    visit(page, "Import")
    expect(page.locator("#brought")).to_contain_text("Import chats.json")
    press(page, "Learn from it")
    expect(page.locator("#learned blockquote")).to_have_text(["I keep bees"])
    press(page, "Undo the import")
    expect(page.locator("#brought")).to_have_count(0)
