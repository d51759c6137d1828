"""`report`."""

import click

from homarus.cli.common import command, json_option, open_workspace, show, show_json
from homarus.lessons.report import report
from homarus.store.text import clip

_COLUMNS = ("loaded", "caught", "mended", "got_past", "repeats_before", "repeats_after")


@command("report")
@click.option("--weeks", type=click.IntRange(1), default=12, help="How many weeks to show.")
@json_option
def report_command(weeks: int, as_json: bool) -> None:
    """Show corrections per 100 turns by week, and how each rule has held."""
    found = report(open_workspace())
    found["weeks"] = found["weeks"][-weeks:]
    if as_json:
        return show_json(found)
    show("Week of     Turns  Corrections  Per 100 turns" if found["weeks"] else "No turns yet.")
    for week in found["weeks"]:
        rate = "-" if week["per_100_turns"] is None else week["per_100_turns"]
        show(f"{week['week']}  {week['turns']:>5}  {week['corrections']:>11}  {rate:>13}")
    rows = [*found["rules"], *found["enforced_lessons"]]
    width = max((len(rule["id"]) for rule in rows), default=0)
    if rows:
        titles = "   Loaded   Caught   Mended Got past   before    after"
        show(f"\n{'Repeats':>{width + 50}}\n{'Rule':<{width}}{titles}")
    for rule in rows:
        numbers = "".join(f"{rule[column]:>9}" for column in _COLUMNS)
        show(f"{rule['id']:<{width}}{numbers}  {clip(rule['text'], 15)}")
    for rule in rows:
        if rule["failing"]:
            fix = "Reword it" if rule["checks"] else "Reword it, or give it a check"
            show(f'\nNot working: "{rule["text"]}": {rule["failing"]}.')
            show(f"{fix}: homarus rules edit {rule['id']}")
    for problem in found["problems"]:
        show(problem)
    return None
