"""Asking about several items in one call, when a provider may refuse one of them."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from homarus.models.request import RefusedError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


async def halving(
    ask: Callable[[Sequence[Item]], Awaitable[Sequence[Answer]]],
    batch: Sequence[Item],
    refused: Callable[[Item, RefusedError], Awaitable[Answer]],
) -> list[Answer]:
    """A batch that is refused is halved, until the item to blame stands alone for `refused`."""
    try:
        return list(await ask(batch))
    except RefusedError as refusal:
        if len(batch) == 1:
            return [await refused(batch[0], refusal)]
    halves = (batch[: len(batch) // 2], batch[len(batch) // 2 :])
    return [answer for half in halves for answer in await halving(ask, half, refused)]
