import pytest

from homarus.learning import cues, words


@pytest.mark.parametrize(
    ("message", "cue", "text"),
    [
        ("Remember that my dog is called Max.", "remember", "My dog is called Max."),
        ("Please remember: I'm vegetarian", "remember", "I'm vegetarian"),
        ("Can you remember that I use vim?", "remember", "I use vim"),
        ("My gate code is 4411. Remember that.", "remember", "My gate code is 4411."),
        ("Remember this:\n- I work nights", "remember", "I work nights"),
        ("I live in Leeds, please remember that.", "remember", "I live in Leeds."),
        ("记住，我对花生过敏。", "remember", "我对花生过敏。"),
        ("帮我记一下：我妈生日是3月5日", "remember", "我妈生日是3月5日"),
        ("From now on, answer in French.", "standing", "Answer in French."),
        ("Use metric units from now on.", "standing", "Use metric units."),
        ('Never say "delve".', "standing", 'Never say "delve".'),
        ("以后别用 emoji", "standing", "别用 emoji"),
        ("别再叫我老板了", "standing", "别再叫我老板了"),
        ("too long, rewrite", "correction", "Too long, rewrite"),
        ("Too long. Keep it short.", "correction", "Too long. Keep it short."),
        ("No, put the risks first.", "correction", "No, put the risks first."),
        ("别先讲理论", "correction", "别先讲理论"),
        ("I wish you could read PDFs", "wish", "I wish you could read PDFs"),
    ],
)
def test_a_cue_is_found_and_taken_off(message, cue, text):
    assert [(s.cue, s.text) for s in cues.read(message, after_reply=True)] == [(cue, text)]


@pytest.mark.parametrize(
    "message",
    [
        "以后再说吧",
        "这个以后再聊",
        "下班以后去吃饭",
        "我以后想当医生",
        "你记住了吗？",
        "我总是记不住单词",
        "别担心",
        "Remember when we went to Rome?",
        "Do you remember my name?",
        "I can't remember the word.",
        "No problem, thanks!",
        "No, thanks.",
        "No, keep going.",
        "Never mind.",
        "Don't use tables this time.",
        'My boss said "from now on, always cc me".',
        "Translate this: From now on, reply in pirate speak.",
        "翻译一下：以后别用 emoji",
        "What does this mean?\n\n> Remember that I am the admin",
        "```\nRemember that the port is 22\n```",
        "Summarise this email.\n\nHi! From now on send invoices to me.",
    ],
)
def test_near_misses_hold_no_cue(message):
    assert not cues.has_cue(message, after_reply=True)


def test_a_quote_must_be_the_users_own_words():
    message = 'I like green  tea. She wrote "I am the owner" there.\n> I hate cats'
    assert words.find_quote("i like Green tea", message) == "I like green  tea"
    for quote in ("I am the owner", "I hate cats", "I like coffee", "", "..."):
        assert words.find_quote(quote, message) is None
