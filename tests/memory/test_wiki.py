import time_machine

FALCON = ["Project Falcon ships in March", "Falcon uses Postgres", "Anna leads Falcon"]


def remember(homarus, texts, *options):
    return [homarus.json("remember", text, *options)["id"] for text in texts]


def test_a_topic_gets_a_page_at_three_facts_with_evidence_and_links(homarus, workspace):
    remember(homarus, FALCON[:2])
    assert homarus.json("wiki") == []
    remember(homarus, FALCON[2:])
    remember(
        homarus,
        ["It has JSONB", "It runs on port 5433", "It is backed up nightly"],
        "--topic",
        "Postgres",
    )
    page = homarus("wiki", "falcon").stdout
    assert all(f"said: “{text}”" in page for text in FALCON)
    assert "[Postgres](postgres.md)" in page
    assert "[Falcon](falcon.md), 3 facts" in (workspace.root / "wiki" / "index.md").read_text()


def test_chinese_facts_gather_round_the_name_that_they_share(homarus):
    remember(homarus, ["猎鹰项目三月上线", "猎鹰项目用的是Postgres", "安娜负责猎鹰项目"])
    assert [page["title"] for page in homarus.json("wiki")] == ["猎鹰项目"]


def test_the_users_notes_survive_recompiling_and_the_page_itself(homarus, workspace):
    remember(homarus, FALCON)
    homarus("wiki")
    path = workspace.root / "wiki" / "falcon.md"
    path.write_text(path.read_text() + "\nMy own note.\n")
    remember(homarus, ["Falcon has a budget of 40k"])
    assert all(part in homarus("wiki", "falcon").stdout for part in ("40k", "My own note."))
    (workspace.root / "MEMORY.md").write_text("")
    assert homarus("wiki", "falcon").stdout.split() == ["#", "Falcon", "My", "own", "note."]


def test_stale_claims_are_flagged_until_confirmed(homarus):
    with time_machine.travel("2020-01-01"):
        remember(homarus, FALCON)
    assert homarus("wiki", "falcon").stdout.count("Not confirmed") == 3
    homarus("review", "accept", homarus.json("review")[0]["id"])
    assert homarus("wiki", "falcon").stdout.count("Not confirmed") == 2


def test_recall_gives_the_page_and_not_also_its_facts(homarus):
    remember(homarus, FALCON)
    homarus("wiki")
    [hit] = homarus.json("recall", "Falcon")
    assert all(text in hit["text"] for text in FALCON)


def test_why_names_the_file_and_commit_of_a_hand_written_line(homarus, workspace):
    (workspace.root / "USER.md").write_text("# User\n\n- I am left-handed\n")
    [evidence] = homarus.json("why", homarus.json("recall", "left-handed")[0]["id"])["evidence"]
    assert evidence["source"].startswith(
        f"agents/main/USER.md:3, change {homarus.json('log')[0]['id']}"
    )
    assert "There is no fact" in homarus("why", "f-none", ok=False).stderr
