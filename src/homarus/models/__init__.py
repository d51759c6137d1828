"""Chat models, the embedder, and what they cost."""
