"""A message that is sent during a turn, in a chat app and in the terminal."""

import pytest
from fakes.chat_service import eventually
from fakes.feishu import FakeFeishu
from fakes.keyboard import Keyboard
from fakes.model import Held, call, text_of
from fakes.telegram import FakeTelegram

from homarus.store.home import Home


def wait_for_arrivals(count):
    state = Home().state
    eventually(lambda: state.run("SELECT count(*) FROM arrivals").fetchone()[0] == count)


@pytest.mark.parametrize("unpaired", [FakeTelegram, FakeFeishu], indirect=True)
def test_the_next_step_sees_it_and_one_reply_answers_both(chat, model, homarus):
    model.script(held := Held(call("list_dir")), "Only the PDFs, then.")
    chat.say(chat.OWNER, "Tidy my files")
    assert held.asked.wait(60)
    chat.say(chat.OWNER, "Only the PDFs")
    wait_for_arrivals(2)
    held.released.set()
    assert chat.read(chat.OWNER).text == "Only the PDFs, then."
    _, second = model.chats
    assert [message["role"] for message in second["messages"]].count("tool") == 1
    last = second["messages"][-1]["content"]
    assert last.endswith("Only the PDFs") and "while you were working" in last
    assert homarus.queued() == ["Tidy my files", "Only the PDFs"]

    chat.say(chat.OWNER, "Thanks")
    chat.read(chat.OWNER)
    assert "while you were working" not in text_of(model.chats[-1])


def test_a_command_or_another_persons_message_steers_nothing(chat, pair, model):
    pair(chat.OWNER, group=True)
    for sender, text in ((chat.STRANGER, "Do it my way"), (chat.OWNER, "/new")):
        model.script(held := Held(call("skill", search="tea")), "Finished.")
        chat.say(chat.OWNER, "Find a skill", group=True)
        assert held.asked.wait(60)
        chat.say(sender, text, group=True)
        wait_for_arrivals(2)
        held.released.set()
        assert chat.read(chat.GROUP).text == "Finished."
        chat.read(chat.GROUP)


def test_a_step_that_a_rule_asks_for_is_still_owed_after_steering(chat, model, homarus):
    homarus("rules", "add", "Run pytest after an edit", "--check", "run-after-edit=pytest")
    model.script(held := Held(call("write_file", path="a.py", content="x = 1")), "Done.", "Done.")
    chat.say(chat.OWNER, "Write a.py")
    assert held.asked.wait(60)
    chat.say(chat.OWNER, "And be brief")
    wait_for_arrivals(2)
    held.released.set()
    assert "still breaks the rule" in chat.read(chat.OWNER).text


@pytest.fixture
def keyboard(model, workspace):
    workspace.state.set_note("introduced", "yes")
    with Keyboard() as keyboard:
        yield keyboard


def test_the_terminal_takes_a_line_while_it_works(keyboard, model):
    model.script(held := Held(call("list_dir")), "Only the PDFs, then.")
    keyboard.type("Tidy my files\r")
    assert held.asked.wait(60)
    keyboard.type("Only the PDFs\r")
    keyboard.type("")  # the line has been taken once the prompt is back
    held.released.set()
    keyboard.sees("Only the PDFs, then.")
    assert len(model.chats) == 2 and text_of(model.chats[1]).endswith("Only the PDFs")


def test_the_terminal_approves_and_ctrl_c_stops_a_turn_and_gives_back_what_waited(
    keyboard, model, scratch, homarus
):
    model.script(call("write_file", path=".note", content="x"), "Written.", held := Held("Late."))
    keyboard.type("Write a note\r")
    keyboard.sees("[y]es")
    keyboard.type("y\r")
    keyboard.sees("Written.")
    assert (scratch / ".note").read_text() == "x"
    keyboard.type("Write a novel\r")
    assert held.asked.wait(60)
    keyboard.type("With dragons\r")
    keyboard.type("\x03")
    keyboard.sees("Stopped.")
    held.released.set()
    keyboard.type(", please\r")
    keyboard.sees("OK.")
    keyboard.leave()
    assert homarus.said()[-2:] == ["With dragons, please", "OK."]
