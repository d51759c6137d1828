"""Finding what holds the very words, for a search box. Recall also brings what is only related."""

from itertools import islice

from homarus.recall.database import PLACE_BITS, opened, rebuilding
from homarus.recall.documents import Document
from homarus.recall.hits import Chooser, Hit
from homarus.recall.indexer import catch_up
from homarus.recall.ranking import Ranked
from homarus.recall.search import LONGEST_QUERY, outdated_turns
from homarus.store import clock, drafts
from homarus.store.home import Workspace
from homarus.store.names import Source
from homarus.text.strings import storable
from homarus.text.terms import terms

MOST_CONVERSATIONS = 200


@rebuilding
def holding(workspace: Workspace, words: str, limit: int) -> list[Hit]:
    """Facts first, and then the newest."""
    catch_up(workspace)
    outdated, rejected = outdated_turns(workspace), drafts.rejected(workspace)
    condition, wanted = _condition(words)
    order = "ORDER BY kind != 'fact', date DESC, n DESC LIMIT ?"
    with opened(workspace) as database:
        sql = f"SELECT n FROM documents WHERE {condition} {order}"
        found = [Ranked(n, 1, True, True) for (n,) in database.execute(sql, (wanted, 4 * limit))]
        none: frozenset[str] = frozenset()
        chooser = Chooser(database, clock.today(), outdated, none, none, True, True, rejected)
        return list(islice(chooser.hits(found), limit))


@rebuilding
def conversations_with(workspace: Workspace, words: str) -> dict[str, Hit]:
    """By conversation, its latest message that has them all. Only the latest ones are given."""
    catch_up(workspace)
    condition, wanted = _condition(words)
    latest = (
        f"SELECT max(n) FROM documents WHERE kind = 'chat' AND {condition}"
        f" GROUP BY n >> {PLACE_BITS} ORDER BY max(date) DESC LIMIT {MOST_CONVERSATIONS}"
    )
    with opened(workspace) as database:
        sql = f"SELECT {', '.join(Document._fields)} FROM documents WHERE n IN ({latest})"
        hits = [Hit.of(Document(*row), 1) for row in database.execute(sql, (wanted,))]
    return {Source.parse(hit.source).session or hit.source: hit for hit in hits}


def _condition(words: str) -> tuple[str, str]:
    """SQL with one parameter, and its value. The start of a word will do, as while typing."""
    words = storable(words[:LONGEST_QUERY]).strip()
    if not (wanted := dict.fromkeys(terms(words))):  # the index leaves out such words as "the"
        return "instr(lower(text), lower(?))", words
    quoted = (f'"{term}"{"*" * (term.isascii() and len(term) > 2)}' for term in wanted)
    return "n IN (SELECT rowid FROM keywords WHERE keywords MATCH ?)", " ".join(quoted)
