"""The process that indexes the documents for which a turn had no time."""

from homarus.recall.indexer import index_remaining_documents
from homarus.store import processes

if __name__ == "__main__":
    processes.run_spawned(index_remaining_documents)
