"""What the converter of documents and its caller agree on: the limits, and the ways to fail."""

from typing import Literal

FILE_BYTES = 100 * 2**20
UNPACKED_BYTES = 512 * 2**20
TEXT_BYTES = 10 * 2**20
PAGES = 5000
MEMORY_BYTES = 2 * 2**30
SECONDS = 60

Fault = Literal[
    "scan", "locked", "empty", "damaged", "crash", "pages", "unpacked", "text", "structure", "time"
]
