"""The manual's examples run, and its links resolve."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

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


def test_the_python_example_runs(model, capsys):
    exec(blocks(ROOT / "docs" / "guide.md", "python")[0])
    assert capsys.readouterr().out == "OK.\n"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml")], ids=lambda p: p.name)
def test_the_settings_shown_are_settings(page, home, homarus):
    for block in blocks(page, "toml"):
        home.config.path.write_text(block)
        result = homarus("doctor", ok=None)
        assert "config.toml, " not in result.output
        assert "not valid TOML" not in result.output


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "commands.md").read_text() == reference()


def test_every_link_leads_to_a_file():
    links = (
        (p, link) for p in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", p.read_text())
    )
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
