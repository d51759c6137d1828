import pytest

from homarus.memory import facts


def texts(workspace):
    return [fact.text for fact in facts.all_facts(workspace)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("我从北京搬到了上海", "我从上海搬到了北京"),
        ("I moved from Beijing to Shanghai", "I moved to Beijing"),
        ("I live in New York", "I live in York"),
        ("I work at Acme", "I work for Globex now"),
        ("我在腾讯上班", "我跳槽到了阿里巴巴"),
        ("我的生日是3月12日", "我的生日是12月3日"),
        ("我住在上海市浦东新区张江镇", "我住在上海市浦东新区花木镇"),
        ("My timezone is UTC+8", "My timezone is UTC-8"),
        ("My phone number is 555-1234", "My phone number is 555-123"),
        ("My favorite color is dark blue", "My favourite colour is blue"),
    ],
)
def test_a_new_value_replaces_the_old_one(homarus, workspace, old, new):
    homarus("remember", old)
    homarus("remember", new)
    assert texts(workspace) == [new]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("My manager is Alice Wong", "My manager is allergic to nuts"),
        ("我的老板是王强", "我的老板是个急性子"),
        ("I live in Berlin", "I moved to Python 3.12 for all my projects"),
        ("I live in Berlin", "I moved to Linux"),
        ("I live in Berlin", "I live in Nice, but only in summer"),
        ("我住在杭州", "我搬到了新的工位"),
        ("My name is Tom", "My name is hard to pronounce"),
        ("我叫张伟", "我叫外卖"),
        ("My birthday is March 3", "My birthday is always celebrated at home"),
        ("My email is a@work.example", "My email is also b@home.example"),
        ("My favorite color is red", "My favorite color is not blue"),
        ("I work at Acme", "I work for Red Cross on weekends"),
        ("我在腾讯上班", "我在周末不上班"),
        ("我在阿里巴巴工作", "我在咖啡馆工作"),
        ("The freezer is at 5 degrees", "-5 degrees is what the freezer is at"),
    ],
)
def test_a_fact_that_only_starts_alike_replaces_nothing(homarus, workspace, old, new):
    homarus("remember", old)
    homarus("remember", new)
    assert texts(workspace) == [old, new]


def test_a_known_fact_takes_a_new_topic_and_last_day(homarus, workspace):
    homarus("remember", "I like tea")
    assert "until 2099-05-01" in homarus("remember", "I like tea", "--until", "2099-05-01").stderr
    homarus("remember", "I like tea", "--topic", "Drinks")
    [fact] = facts.all_facts(workspace)
    assert (fact.topic, fact.item.get("expires")) == ("Drinks", "2099-05-01")


def test_hand_written_lines_keep_their_labels(workspace):
    (workspace.root / "MEMORY.md").write_text(
        "## 家人\n- 妻子：\n  - 生日 5月3日\n- 儿子\n  - 生日 6月1日\n\n"
        "Allergies:\n- penicillin\n\n"
        "- Blood type: (O negative)\n- [ ] renew passport\n- **Name:** (your name)\n"
    )
    assert texts(workspace) == [
        "妻子： 生日 5月3日",
        "儿子",
        "儿子: 生日 6月1日",
        "Allergies: penicillin",
        "Blood type: (O negative)",
        "[ ] renew passport",
    ]
