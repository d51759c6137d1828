"""What each feature counts for. `benchmarks/ranking.py` fits and prints this table."""

from homarus.recall.features import Features

# With the embedder, a question and talk; then by keywords alone, a question and talk.
_TABLE = {
    "keywords": (0.05, 0.72, 0.37, 1.01),
    "meaning": (0.1, 0.11, 0.0, 0.0),
    "best_passage": (0.0, 0.47, 0.0, 0.0),
    "words": (0.49, 0.0, 0.0, 0.0),
    "terms": (0.22, 0.0, 0.17, 0.0),
    "phrases": (0.29, 0.0, 0.27, 0.0),
    "words_nearby": (1.01, 0.27, 0.0, 0.0),
    "terms_nearby": (0.52, 0.19, 1.12, 0.44),
    "keywords_that_day": (0.23, 0.27, 0.39, 0.54),
    "meaning_asked": (0.35, 0.33, 0.0, 0.0),
    "speaker_named": (0.77, 0.26, 0.81, 0.26),
    "day_named": (0.92, 0.24, 0.92, 0.25),
    "month_named": (1.03, 0.15, 1.02, 0.17),
    "answers_when": (0.59, 0.0, 0.66, 0.0),
    "names_things": (0.64, 0.0, 0.51, 0.0),
    "only_asks": (-0.57, 0.0, -0.62, 0.0),
    "stands_alone": (0.61, 0.18, 0.52, 0.16),
    "is_fact": (0.61, 0.18, 0.52, 0.16),
    "terms_of_request": (-0.52, 0.0, -0.38, 0.0),
    "meaning_of_card": (0.62, 0.0, 0.0, 0.0),
}


def weights_for(*, talk: bool, meaning: bool) -> Features:
    return Features(**{name: row[talk + 2 * (not meaning)] for name, row in _TABLE.items()})
