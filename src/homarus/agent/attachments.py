"""Files that a user attaches to a message."""

import base64
import mimetypes
from pathlib import Path

from homarus.errors import HomarusError
from homarus.store.messages import Attachment
from homarus.text.encodings import decode
from homarus.text.strings import one_line

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MAX_BYTES = 10 * 2**20


def from_bytes(name: str, data: bytes) -> Attachment:
    _check_size(name, len(data))
    media_type = mimetypes.guess_type(name)[0] or ("image/webp" if name.endswith(".webp") else "")
    if media_type in IMAGE_TYPES:
        return Attachment(
            one_line(name), media_type=media_type, data=base64.b64encode(data).decode()
        )
    return Attachment(one_line(name), decode(data, name).text)


def from_path(path: Path) -> Attachment:
    if not path.is_file():
        raise HomarusError("There is no file {} to attach.", path)
    _check_size(path.name, path.stat().st_size)
    return from_bytes(path.name, path.read_bytes())


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise HomarusError("{} is over {} MiB, the limit for an attachment.", name, MAX_BYTES >> 20)
