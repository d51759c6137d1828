"""Keeping each channel connected, and delivering the outbox through them.

Replies go through the outbox too, so they keep their order and outlast an outage or a restart.
"""

import asyncio
import contextlib
import logging
from functools import partial

from homarus.errors import EXPECTED
from homarus.gateway.channels import kinds
from homarus.gateway.channels.channel import Channel, SendError
from homarus.gateway.channels.reception import Reception
from homarus.gateway.channels.splitting import first_piece
from homarus.gateway.core import Gateway
from homarus.gateway.settings import ChannelSettings
from homarus.schedule import chats, outbox
from homarus.schedule.outbox import Letter
from homarus.store import records
from homarus.store.text import digest

POLL_SECONDS = 0.5
RECONNECT_SECONDS = (1, 2, 5, 15, 60, 300)

log = logging.getLogger("homarus")


class Hub:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.home = gateway.home
        named = self.home.config.named(ChannelSettings)
        self.wanted = {name: settings for name, settings in named.items() if settings.enabled}
        self.connected: dict[str, Channel] = {}
        self._faults: dict[str, str] = {}
        self._sending: set[str] = set()
        self._posted = asyncio.Event()

    async def run(self) -> None:
        for name in self.wanted:
            self.gateway.start(self._keep_connected(name))
        while True:
            self._posted.clear()
            try:
                for letter in outbox.due_now(self.home):
                    if self._can_send(letter):
                        self._sending.add(letter.address)
                        self.gateway.start(self._deliver(letter))
            except Exception as error:
                log.warning("The outbox cannot be read: %s", self.gateway.cause(error))
                await asyncio.sleep(RECONNECT_SECONDS[-1])
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._posted.wait()

    async def _keep_connected(self, name: str) -> None:
        failures = 0
        while True:
            try:
                channel = await asyncio.to_thread(kinds.create, self.home, name, self.wanted[name])
                reception = Reception(self.gateway, name, channel, self._posted.set)
                await channel.listen(reception.receive, partial(self._report, name, channel))
            except Exception as error:
                failures = 0 if name in self.connected else failures + 1
                self._report(name, None, self.gateway.cause(error))
            await asyncio.sleep(RECONNECT_SECONDS[min(failures, len(RECONNECT_SECONDS) - 1)])

    def _report(self, name: str, channel: Channel | None, fault: str) -> None:
        if channel and not fault:
            self.connected[name] = channel
        else:
            self.connected.pop(name, None)
        if self._faults.get(name) != fault:
            self._faults[name] = fault
            log.info("The %s channel is %s", name, f"down: {fault}" if fault else "connected.")
            with contextlib.suppress(*EXPECTED):  # the log has it
                records.outcome(self.home.workspace(), f"channel {name}", error=fault)

    def _can_send(self, letter: Letter) -> bool:
        """Not while the channel is making its first attempt to connect."""
        name = letter.address.partition(":")[0]
        is_starting = name in self.wanted and name not in self._faults
        return letter.address not in self._sending and not is_starting

    async def _deliver(self, letter: Letter) -> None:
        try:
            await self._send_next_part(letter)
        except Exception as error:
            cause = self.gateway.cause(error)
            if isinstance(error, SendError) and error.fault == "passing":
                outbox.retry_later(self.home, letter, cause, error.wait)
            else:
                log.warning("A message to %s went to the inbox: %s", letter.address, cause)
                outbox.give_up(self.home, letter, cause)
        finally:
            self._sending.discard(letter.address)
        self._posted.set()

    async def _send_next_part(self, letter: Letter) -> None:
        name, _, chat = letter.address.partition(":")
        paired = chats.paired(self.home, letter.address)
        if paired is None or (letter.private and not paired.private):
            raise SendError("That chat is no longer paired as it was.", "lasting")
        if name not in self.wanted:
            raise SendError(f"There is no [channels.{name}] in config.toml.", "lasting")
        if (channel := self.connected.get(name)) is None:
            raise SendError(self._faults[name], "passing")
        key = digest(f"{letter.number} {letter.time} {letter.address} {len(letter.text)}")[:40]
        piece, rest = first_piece(letter.text)
        if piece.strip():
            try:
                await channel.send(chat, piece, key, markdown=True)
            except SendError as error:
                if error.fault != "format":
                    raise
                await channel.send(chat, piece, key, markdown=False)
        if letter.file and not letter.text:
            await channel.send_file(chat, letter.file_name, letter.file, key)
        if rest or (letter.file and letter.text):
            outbox.keep_rest(self.home, letter, rest)
        else:
            outbox.discard(self.home, letter)
