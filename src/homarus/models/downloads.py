"""Model files from the Hugging Face hub, kept in the user's cache folder for all homes."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from homarus.errors import HomarusError, log
from homarus.language import say
from homarus.text.strings import clip, one_line

ANNOUNCED_BYTES = 20 * 10**6


class Download(NamedTuple):
    repository: str
    done: int
    size: int


under_way: dict[str, Download] = {}
"""This process's large downloads by file, for a front end that has no terminal."""


class DownloadError(HomarusError):
    pass


def cache_folder() -> Path:
    """For what Homarus builds from downloads. The downloads are in the hub's own cache."""
    return user_cache_path("homarus")


def download(repository: str, filename: str) -> Path:
    """The cached file, fetched first if need be, with its size and a progress bar if large."""
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if isinstance(cached := hub.try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        size = hub.get_hf_file_metadata(hub.hf_hub_url(repository, filename)).size or 0
        if size < ANNOUNCED_BYTES:
            with disable_progress_bars():
                return Path(hub.hf_hub_download(repository, filename))
        log.warning(say("Downloading {} ({} MB), once.", repository, f"{size / 10**6:,.0f}"))
        bar = _counting_bar(filename, Download(repository, 0, size))
        return Path(hub.hf_hub_download(repository, filename, tqdm_class=bar))
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        cause = clip(one_line(str(error).partition("\n")[0]), 25).rstrip(".")
        raise DownloadError("Cannot download {} ({}).", repository, cause) from None
    finally:
        under_way.pop(filename, None)


def _counting_bar(filename: str, download: Download) -> Any:
    from huggingface_hub.utils.tqdm import tqdm

    class CountingBar(tqdm):
        """A bar that is not drawn counts nothing. The hub may keep two, for network and disk."""

        def __init__(self, **options: Any) -> None:
            super().__init__(**options)  # type: ignore[no-untyped-call]
            self.counted = options.get("initial", 0)

        def update(self, n: float | None = 1) -> Any:
            self.counted += n or 0
            if known := under_way.get(filename):
                done = min(max(known.done, int(self.counted)), known.size)
                under_way[filename] = known._replace(done=done)
            return super().update(n)

    under_way[filename] = download
    return CountingBar
