"""The manual's examples run, and its links resolve."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from fakes.model import text_of

from homarus.cli.reference import reference

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_the_console_examples_run_and_print_what_is_shown(page):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = example.replace("\\\n", "").splitlines()
        done = subprocess.run(
            ["bash", "-c", command],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        for line in shown:
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(pattern, done.stdout + done.stderr), (
                f"{command}\n{done.stdout}{done.stderr}"
            )


def test_the_python_example_remembers_the_bees(model, capsys):
    model.default = lambda request: "Bees." if "I keep bees" in text_of(request) else "No idea."
    exec(blocks(ROOT / "docs" / "guide.md", "python")[0])
    assert capsys.readouterr().out == "Bees.\n"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml")], ids=lambda p: p.name)
def test_each_setting_shown_is_known_and_would_be_missed_if_misspelt(page, home, homarus):
    def faults_in(settings):
        home.config.path.write_text(settings)
        problems = homarus.json("doctor", ok=None)["problems"]
        return [problem for problem in problems if "config.toml" in problem]

    for block in blocks(page, "toml"):
        for agent in set(tomllib.loads(block).get("agents", {})) - set(home.agents()):
            home.config.path.write_text("")
            homarus("agents", "add", agent)
        assert faults_in(block) == []
        for first_key in re.finditer(r"^\[.*\n(\w+)", block, re.MULTILINE):
            misspelt = f"{block[: first_key.end()]}q{block[first_key.end() :]}"
            assert f"{first_key[1]}q" in "".join(faults_in(misspelt)), first_key[0]


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "commands.md").read_text() == reference()


def test_every_link_leads_to_a_file():
    links = (
        (p, link) for p in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", p.read_text())
    )
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
