"""Looking at a home from outside, as someone with its disk would."""

import subprocess


def everything(home):
    """Every byte under the home and its linked folders, with git's objects unpacked."""
    objects = subprocess.run(
        ["git", "cat-file", "--batch-all-objects", "--batch"],
        cwd=home.root,
        capture_output=True,
        check=True,
    ).stdout
    # Through another process: closing a database file here would drop SQLite's locks on it.
    stored = subprocess.run(
        ["find", "-L", ".", "-print", "-type", "f", "-exec", "cat", "{}", "+"],
        cwd=home.root,
        capture_output=True,
        check=True,
    ).stdout
    return (objects + stored).decode(errors="replace")


def git(folder, *arguments, check=True):
    identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    command = ["git", *identity, "-c", "init.defaultBranch=main", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=check).stdout
