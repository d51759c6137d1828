from fakes.learner import learner, proved
from fakes.model import text_of

from benchmarks import four_weeks

RAMBLING = "🚀 Here is my view.\n" + "- They have many features and a large loyal audience\n" * 8
ANALYSIS = (
    "They are strong in offices, but clinics find them hard to set up and to audit. " * 2
    + "We can win."
)
OUTLINE = {
    "name": "competitor-analysis",
    "description": "Write a competitor analysis of a rival product.",
    "steps": ["Compare the rival with our product."],
    "checks": ["It names the rival."],
    "reusable": True,
}


def stubborn(request):
    """Heeds nothing in its prompt, only a demand to rewrite. What holds, the runtime holds."""
    last = request["messages"][-1]
    if "<context>" not in last["content"]:
        return ANALYSIS
    return RAMBLING if last["content"].rpartition("\n")[2].startswith("Write a") else "Noted."


def complaint(subject):
    """A repeat of the lesson about that subject if there is one, and otherwise that lesson."""

    def finding(question):
        known = any(subject in entry["text"] for entry in question["known"])
        return {"kind": "lesson"} | ({"action": "repeat", "target": subject} if known else {})

    return finding


def test_four_weeks_of_use(home, model, scratch):
    facts = {
        text.removeprefix("Remember that ").rstrip("."): {"topic": "Tidewater"}
        for text in four_weeks.DAY_ONE[:3]
    }
    complaints = {text: complaint("50 words") for text in four_weeks.WISHES["short"][1]}
    complaints |= {text: complaint("bullet") for text in four_weeks.WISHES["no lists"][1]}
    written = {
        "50 words": proved(["max-words=49"], [RAMBLING], ["Short."]),
        "bullet": proved(["no-lists"], [RAMBLING], ["Short."]),
    }
    script = facts | complaints | {"no emoji": {"kind": "rule"}}
    tasks = {"competitor analysis": "competitor analysis"} | dict.fromkeys(complaints, "amendment")
    model.default, model.learner = stubborn, learner(script, OUTLINE, checks=written, tasks=tasks)

    seen = four_weeks.play(four_weeks.User(home.root, scratch), 2, second_model="openai:second")

    lessons = [(e["count"], e["status"]) for e in seen["lessons after week 1"]]
    assert lessons == [(1, "pending")] * 2  # neither had to be said twice
    assert [rule["checks"] for rule in seen["rules after week 1"]] == [["no-emoji"]]
    for answer in (*seen["week 2"], *seen["week 3"], *seen["week 4"]):
        assert answer["text"] == ANALYSIS
    assert model.chats[-1]["model"] == "second"
    assert all(part in seen["wiki"]["Tidewater"] for part in ("12 dollars", "Canada in May"))
    assert seen["second agent"]["notes"]["skills"] == ["competitor-analysis"]
    assert "under 50 words" in text_of(model.chats[-1])
    assert "12 dollars" not in text_of(model.chats[-1])
    rates = [week["per_100_turns"] for week in seen["report"]["weeks"]]
    assert rates[0] > 15
    assert rates[1:] == [0, 0, 0]
