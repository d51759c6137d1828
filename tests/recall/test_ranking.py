import subprocess
import sys

import pytest

from homarus.recall import index
from homarus.recall.search import for_turn

HOTELS = "Two hotels in Kyoto stood out: the Sakura Inn and the Kamo Lodge."
ABOUT_HOTELS = ["Which hotels did I like in Kyoto?", "The Sakura Inn and the Kamo Lodge."]
TEAS = "杭州的茶馆里，我最喜欢青藤和湖畔居"
ABOUT_TEAS = ["我喜欢杭州哪些茶馆？", "青藤和湖畔居。"]
CHATTER = (
    "Ann: It rained all through the afternoon and the bus was late again. "
    "Bob: Mine too, and the driver took a long way round the harbour. "
    "Ann: I ended up reading the same page for an hour. "
    "Bob: At least the heating worked, which is rare in winter. "
)
CHINESE_CHATTER = (
    "用户：下午一直在下雨，公交车又晚点了。助手：真不巧，司机还绕着港口走了一大圈。"
    "用户：结果同一页书看了一个小时。助手：至少暖气是好的，冬天里这可不多见。"
)


@pytest.fixture
def memories(say):
    for number, text in enumerate(
        [
            HOTELS,
            TEAS,
            "My dog is called Rex",
            "The spare key is under the geranium",
            "备用钥匙放在天竺葵花盆下面",
            "The bus to the harbour is cheap",
            "港口的公交车很便宜",
        ]
    ):
        say(text, session=f"s{number}")


@pytest.fixture
def recalled(workspace, memories):
    def recalled(message, earlier=()):
        return [hit.text for hit in for_turn(workspace, message, 500, earlier=earlier)]

    return recalled


@pytest.mark.parametrize(
    ("talk", "answer"),
    [
        (f"{CHATTER}Ann: Where did I put the spare key?", "The spare key is under the geranium"),
        (f"{CHATTER}Ann: Where is the spare key? {CHATTER}", "The spare key is under the geranium"),
        (f"{CHINESE_CHATTER}用户：备用钥匙放在哪里了？", "备用钥匙放在天竺葵花盆下面"),
    ],
)
def test_the_question_in_a_stretch_of_talk_is_answered(homarus, recalled, talk, answer):
    assert homarus.recall(talk)[0] == answer
    assert answer in recalled(talk)


def test_talk_with_no_question_finds_its_subject(homarus, memories):
    assert homarus.recall(CHATTER * 2)[0] == "The bus to the harbour is cheap"
    assert homarus.recall(CHINESE_CHATTER * 2)[0] == "港口的公交车很便宜"


def test_the_end_of_a_long_query_is_read_for_its_meaning(homarus, say, own_embedder):
    for text in ("a beagle", "some oolong", "the piano"):
        say(text, session=text)
    assert (
        homarus.recall(f"{'Nothing much to say here. ' * 40} Then came the puppy.")[0] == "a beagle"
    )


def test_a_date_that_merely_occurs_in_talk_does_not_pick_its_day(homarus, say):
    say("The bus was full", "What a pity.", session="a", time="2023-05-04T09:00")
    say("The spare key is under the geranium", "Noted.", session="b", time="2023-06-01T09:00")
    talk = f"[2023-05-04] {CHATTER}Ann: Where did I put the spare key?"
    assert homarus.recall(talk)[0] == "The spare key is under the geranium"


def test_a_note_is_not_found_for_the_note_beside_it(homarus, say):
    for text in ("Oil the chain", "The lobster pot is in the shed", "Buy stamps"):
        say(text, session="notes")
    assert homarus.recall("lobster pot") == ["The lobster pot is in the shed"]


def test_words_side_by_side_come_before_the_same_words_apart(homarus, say):
    say("The green house is for sale", session="a")
    say("The house for sale is green", session="b")
    assert homarus.recall("green house")[0] == "The green house is for sale"
    assert homarus.recall("house for sale green")[0] == "The house for sale is green"


def test_a_message_of_several_subjects_is_found_by_one_of_them(homarus, say, own_embedder):
    say(wanted := "piano music piano music piano music beagle", session="a")
    for number, text in enumerate(["piano", "plane", "oolong", "music"]):
        say(text, session=f"s{number}")
    assert homarus.recall("puppy")[0] == wanted


def test_a_question_about_a_speaker_prefers_what_that_speaker_said(homarus, say):
    for name, text in (("Ann", "I took up pottery"), ("Bob", "I took up pottery too, Ann")):
        say(text, "Enjoy it.", session=name, name=name)
    assert homarus.json("recall", "What did Ann take up?")[0]["speaker"] == "Ann"
    assert homarus.json("recall", "What did Bob take up?")[0]["speaker"] == "Bob"


@pytest.mark.parametrize(
    ("message", "earlier", "wanted"),
    [
        ("and the second one?", ABOUT_HOTELS, HOTELS),
        ("when was that?", ABOUT_HOTELS, HOTELS),
        ("tell me more", [*ABOUT_HOTELS, "and the second one?", "By the river."], HOTELS),
        ("那第二个呢？", ABOUT_TEAS, TEAS),
    ],
)
def test_a_follow_up_recalls_by_the_conversation(recalled, message, earlier, wanted):
    assert recalled(message) == []
    assert recalled(message, earlier) == [wanted]


def test_a_follow_up_recalls_by_the_latest_subject(recalled):
    earlier = ["What is my dog called?", "Rex.", *ABOUT_HOTELS]
    assert recalled("and the second one?", earlier) == [HOTELS]


def test_a_new_subject_is_not_dragged_back_to_the_old_one(recalled):
    assert recalled("what is my dog called?", ABOUT_HOTELS) == ["My dog is called Rex"]
    assert recalled("Explain quantum tunnelling", ABOUT_HOTELS) == []
    assert recalled("鸡蛋怎么煮？", ABOUT_TEAS) == []


@pytest.mark.parametrize(
    "message", ["thanks!", "thanks, that helps", "hi, how are you?", "谢谢", ""]
)
def test_a_pleasantry_recalls_nothing_whatever_came_before(recalled, say, message):
    say("Thanks, that helps", session="polite")
    assert recalled(message, ABOUT_HOTELS) == []


def test_a_hook_with_talk_or_a_follow_up_loads_no_numpy(workspace, memories, own_embedder):
    index.sync(workspace)
    script = (
        f"import sys; sys.path = {sys.path!r}; from homarus.recall.search import for_turn;"
        "from homarus.store.home import Home;"
        f"hits = [for_turn(Home().workspace(), said, 500, earlier={ABOUT_HOTELS!r}, semantic=False)"
        f" for said in ('and the second one?', {CHATTER + 'Where is the spare key?'!r})];"
        "print(*map(len, hits), 'numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["1", "1", "False"], done.stderr


@pytest.mark.parametrize(
    "query", [" " * 300, "?" * 300, "A: " * 200, "x" * 5000, "龙" * 3000, "\n" * 300]
)
def test_a_long_query_that_says_nothing_finds_nothing(homarus, memories, own_embedder, query):
    assert homarus.recall(query) == []


@pytest.mark.real_model
@pytest.mark.needs_onnxruntime
def test_the_default_embedder_tells_a_follow_up_from_a_short_new_subject(workspace, recalled):
    index.sync(workspace)
    assert recalled("and the second one?", ABOUT_HOTELS)[0] == HOTELS
    assert recalled("再详细说说", ABOUT_TEAS)[0] == TEAS
    for message in ("what is a mortgage?", "thanks, that helps", "how are you?", "太棒了"):
        assert recalled(message, ABOUT_HOTELS) == []
