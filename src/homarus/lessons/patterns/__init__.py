"""All the words that Homarus knows by heart, in English and Chinese.

What a sentence means is a question for a model. These patterns do three narrow things without
one, and never overrule one:

- A *cue*, such as "remember", has a turn read now and not later.
- A documented *phrasing*, such as "Under 50 words", gets its check. It must cover a whole clause,
  and a rule that holds only sometimes gets none: a missing check costs less than a wrong one.
- A plain *request*, such as "as a table", suspends a check for one turn.

A sentence that they miss waits for a model. Do not add it here.
"""
