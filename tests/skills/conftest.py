import pytest
from fakes.clawhub import FakeClawHub


@pytest.fixture
def hub(monkeypatch):
    fake = FakeClawHub()
    monkeypatch.setenv("CLAWHUB_REGISTRY", fake.url)
    yield fake
    fake.close()


@pytest.fixture
def add_skill(workspace):
    """Write a skill as a user would, and return its file."""

    def add(name, description="Does a thing.", body="Do the thing.", more="", root=None):
        path = (root or workspace.root) / "skills" / name / "SKILL.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n")
        return path

    return add
