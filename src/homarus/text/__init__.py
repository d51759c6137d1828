"""Text in Chinese and English: decoding, sentences, terms, Markdown and secrets, each once."""
