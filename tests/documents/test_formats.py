"""What is read from each kind of file, and what is said about one that cannot be read."""

import subprocess
import sys

import pytest
from fakes.documents import (
    BLANK,
    SCAN,
    STAMPED_SCAN,
    docx,
    locked_ods,
    locked_office_file,
    odp,
    pdf,
    pptx,
    xlsx,
    zipped,
)
from fakes.model import text_of

from homarus.text import limits

READ = {
    "report.pdf": (
        pdf("Tides", BLANK, "季度报告"),
        "[Page 1]\nTides\n\n[Page 2]\n\n\n[Page 3]\n季度报告",
    ),
    "REPORT.PDF": (pdf("Tides"), "[Page 1]\nTides"),
    "no-suffix": (docx("杭州的茶", "2 * 3 <b> a_b*"), "杭州的茶\n\n2 * 3 <b> a_b*"),
    "misnamed.png": (pdf("Tides"), "[Page 1]\nTides"),
    "no-copying.pdf": (pdf("Tides", password=""), "[Page 1]\nTides"),
    "really-text.pdf": (b"Only words", "Only words"),
    "exported.xls": ("城市\t销量".encode("utf-16"), "城市\t销量"),
    "about.txt": (b"A file starts with\n%PDF-1.4", "A file starts with\n%PDF-1.4"),
    "talk.pptx": (pptx("开场", "", "End"), "[Slide 1]\n\n开场\n\n[Slide 2]\n\n[Slide 3]\n\nEnd"),
    "talk.odp": (odp("开场", "End"), "[Slide 1]\n\n开场\n\n[Slide 2]\n\nEnd"),
    "memo.rtf": (rb"{\rtf1\ansi Tides\par}", "Tides"),
    "budget.xlsx": (
        xlsx(预算={"A1": "茶|叶", "C1": 0.1 + 0.2, "B9": 13800138000}, Two={"A1": "#DIV/0!"}),
        "[Sheet 1: 预算]\n| 茶\\|叶 |  | 0.3 |\n|  | 13800138000 |\n\n[Sheet 2: Two]\n| #DIV/0! |",
    ),
    "claims.xlsx": (xlsx("A1:XFD1048576", One={"A1": "x"}), "[Sheet 1: One]\n| x |"),
}
REFUSED = {
    "scan.pdf": (lambda: pdf(SCAN, BLANK, SCAN), "is a scan"),
    "pictures.docx": (lambda: docx(parts={"word/media/image1.png": b"x"}), "no text layer"),
    "locked.pdf": (lambda: pdf("Tides", password="open"), "locked with a password"),
    "locked.xlsx": (locked_office_file, "locked with a password"),
    "locked.ods": (locked_ods, "locked with a password"),
    "nothing.pdf": (bytes, "is empty"),
    "blank.pdf": (lambda: pdf(BLANK), "is empty"),
    "blank.xlsx": (lambda: xlsx(One={}), "is empty"),
    "torn.pdf": (lambda: pdf("Tides")[:60], "is damaged"),
    "torn.docx": (lambda: docx("Tides")[:-40], "is damaged"),
    "noise.doc": (lambda: bytes(range(256)), "is damaged"),
    "other.docx": (lambda: zipped({"a.txt": "x"}), "no kind of document"),
    "pages.pdf": (lambda: pdf(*[BLANK] * 5001), "(5,000 pages)"),
    "bomb.docx": (lambda: docx("x", parts={"word/b": [bytes(2**20)] * 513}), "512 MiB when"),
    "wordy.docx": (lambda: docx(*["words " * 20_000] * 90), "10 MiB of text"),
    "corners.xlsx": (lambda: xlsx(One={"A1": 1, "XFD1048576": 2}), "too many cells"),
}  # fmt: skip


@pytest.mark.parametrize("name", READ)
def test_a_file_is_read_by_what_it_holds(homarus, model, scratch, name):
    data, text = READ[name]
    (scratch / name).write_bytes(data)
    homarus("chat", "-m", "Read it", "-a", name)
    assert text_of(model.chats[-1]).endswith(f"<file name='{name}'>\n{text}\n</file>")


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(homarus, model, scratch, name):
    make, cause = REFUSED[name]
    (scratch / name).write_bytes(make())
    told = homarus("chat", "-m", "Read it", "-a", name, ok=False).stderr
    assert name in told and cause in told and model.requests == []


def test_the_owner_and_the_model_are_told_of_scanned_pages(homarus, model, scratch, caplog):
    (scratch / "mixed.pdf").write_bytes(pdf(SCAN, "Tides", SCAN, STAMPED_SCAN, BLANK))
    homarus("chat", "-m", "Read it", "-a", "mixed.pdf")
    for text in (caplog.text, text_of(model.chats[-1])):
        assert "mixed.pdf is partly a scan" in text and "not read: 1, 3-4." in text
    assert "[Page 3: a scan, not read]" in text_of(model.chats[-1])


def test_a_huge_file_is_refused_by_its_size(homarus, use, scratch):
    with (scratch / "huge.pdf").open("wb") as file:
        file.write(pdf("Tides"))
        file.truncate(limits.FILE_BYTES + 1)
    cause = "huge.pdf is over the limit for a document (100 MiB)"
    assert cause in homarus("chat", "-m", "Read it", "-a", "huge.pdf", ok=False).stderr
    assert cause in homarus("import", "huge.pdf", ok=False).stderr
    assert cause in use("read_file", path="huge.pdf")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_sheet_that_would_fill_the_memory_costs_only_its_reader(chat, homarus, model):
    sparse = xlsx(One={"A1": 1, "CQ1000000": 2})
    chat.say(chat.OWNER, "Add these up", file=("sparse.xlsx", sparse))
    assert "sparse.xlsx crashed its reader" in chat.read(chat.OWNER).text
    assert "Add these up" in homarus.said()
    chat.say(chat.OWNER, "Still there?")
    assert chat.read(chat.OWNER).text == "OK."


def test_a_reader_that_takes_too_long_is_stopped(use, scratch, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0)
    (scratch / "slow.pdf").write_bytes(pdf("Never reached"))
    assert "slow.pdf is over the limit for a document (0 seconds" in use(
        "read_file", path="slow.pdf"
    )


def test_the_libraries_never_enter_our_own_process(model, scratch):
    (scratch / "a.pdf").write_bytes(pdf("Tides"))
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "homarus",
        "chat",
        "-m",
        "/help",
        "-a",
        "a.pdf",
    ]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "homarus.text.documents" in imported
    assert not any(name in imported for name in ("pypdfium2", "anydoc", "calamine"))
