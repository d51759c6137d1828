"""One turn's model calls and tool calls: the loop's seams, tied to a transcript and the rules."""

import asyncio
import dataclasses
from collections.abc import Mapping

from homarus.agent import consolidator, context, loop
from homarus.agent.context import Context
from homarus.agent.enforcement import Holding, actions_of
from homarus.agent.events import Answer, Draft, Notice, ToolFinished, ToolStarted
from homarus.agent.run import Run
from homarus.agent.tools.tool import Tool, capped
from homarus.errors import EXPECTED, HomarusError, explain
from homarus.language import say
from homarus.models.request import Endpoint, ModelError, Request
from homarus.store import clock, records
from homarus.store.messages import Message, ToolCall
from homarus.store.settings import ToolSettings
from homarus.store.transcripts import Transcript
from homarus.text.strings import clip

OVERFLOW_RETRIES = 3


class Turn:
    def __init__(
        self, run: Run, transcript: Transcript, tools: Mapping[str, Tool], purpose: str
    ) -> None:
        self.run = run
        self.transcript = transcript
        self.tools = tools
        self.purpose = purpose
        self.summary = ""
        self.history: list[Message] = []
        self.messages: list[Message] = []
        self.context = Context()
        self.holding = Holding(run)
        self._unkept: list[str] = []
        """What the model has said since the last message that was stored."""

    async def prepare(
        self, endpoint: Endpoint, asked: Message, summary: str, history: list[Message]
    ) -> None:
        self.summary, self.history, self.messages = summary, history, [asked]
        specs = [tool.spec for tool in self.tools.values()] if endpoint.tools else []
        self.context = await asyncio.to_thread(context.build, self.run, endpoint, specs, history)

    def request(self) -> Request:
        return self.context.request(self.summary, self.history, self.messages)

    async def answer(self) -> Answer:
        run = self.run
        run.guard.record_loaded(self.context.unsent)
        try:
            draft = await loop.run(self, run.workspace.settings(ToolSettings).max_steps)
            if not draft.content.strip():
                raise ModelError(
                    say("{} sent an empty reply; try again.", run.models.endpoint().label)
                )
            text = draft.content
            if not draft.failed:
                text = await self.holding.delivered(text, self._rewrite)
        except BaseException:
            if partial := "".join(self._unkept).strip():
                cut_short = say("(The reply was cut short here.)", about=run.text)
                self.keep(Message("assistant", f"{partial}\n\n{cut_short}", failed=True))
            raise
        held = run.workspace.home.redact.everywhere(self.holding.notes)
        notes = self.context.notes(f"{text}\n{run.text}") | held
        notes = {name: listed for name, listed in notes.items() if listed}
        native = draft.native if text == draft.content else {}
        self.keep(dataclasses.replace(draft, content=text, native=native, notes=notes))
        return Answer(self.messages[-1].content, run.turn, notes)

    async def ask_model(self) -> Message:
        run = self.run
        on_text = (lambda text: run.screen.show(Draft(text))) if run.screen.live else None
        for retries_left in range(OVERFLOW_RETRIES, -1, -1):
            request = await self._fitting_request()
            try:
                reply = await run.models.complete(
                    request, self.purpose, on_text=on_text, heard=self._unkept
                )
                break
            except ModelError as error:
                if error.fault != "overflow" or not retries_left:
                    raise
                run.models.shrink_window(request.tokens())
        if len(self.messages) == 1:
            records.count(run.workspace, "prompts")
            records.count(run.workspace, "prompt-tokens", amount=reply.input_tokens)
        if reply.truncated:
            run.screen.show(Notice(say("The reply was cut off at the model's length limit.")))
        return reply.message

    async def run_tool(self, call: ToolCall) -> Message:
        run = self.run
        run.screen.show(ToolStarted(call.name, run.workspace.home.redact(call.arguments)))
        try:
            output, failed = await self._call(call)
        except (*EXPECTED, ValueError) as error:
            output, failed = explain(error), True
        room = min(consolidator.prompt_budget(run.models.endpoint().window) // 4, 6000)
        output = capped(run.workspace.home.redact(output), room) or "(no output)"
        run.screen.show(ToolFinished(call.name, output, failed))
        return Message("tool", output, name=call.name, tool_call_id=call.id, failed=failed)

    def keep(self, message: Message) -> None:
        redacted = self.run.workspace.home.redact(message.content)
        message = dataclasses.replace(
            message, content=redacted, turn=self.run.turn, time=clock.timestamp()
        )
        self.transcript.append(message)
        self.messages.append(message)
        self._unkept.clear()

    async def steer(self, draft: Message) -> bool:
        if told := await self.holding.unfinished(draft.content):
            self.messages += [draft, Message("user", told)]  # not stored: no words of the user's
        return bool(told)

    async def _call(self, call: ToolCall) -> tuple[str, bool]:
        if call.name not in self.tools:
            raise HomarusError("There is no tool {!r} here.", call.name)
        arguments = self.tools[call.name].arguments(call.arguments)
        actions = actions_of(call.name, arguments)
        reminder = await self.holding.before(actions)
        result = await self.tools[call.name].action(self.run, **arguments)
        output, failed = (result, False) if isinstance(result, str) else result
        fix = await asyncio.to_thread(self.holding.after, actions, output, failed)
        return "\n".join(filter(None, (output, fix, reminder))), failed

    async def _fitting_request(self) -> Request:
        endpoint = self.run.models.endpoint()
        budget = consolidator.prompt_budget(endpoint.window)
        request = self.request()
        if request.tokens() <= budget:
            return request
        fixed = self.context.request("", [], self.messages).tokens()
        if self.history:
            result = await consolidator.compact(
                self.run.models,
                self.transcript,
                budget // 2 - fixed,
                (budget - fixed) * 4 // 5,
                self.run.turn,
            )
            if result.turns:
                self.run.screen.show(Notice(str(result)))
            self.summary, live = self.transcript.live()
            self.history = [message for message in live if message.turn != self.run.turn]
        for position, message in enumerate(self.messages[:-1]):
            if message.role == "tool" and self.request().tokens() > budget:
                self.messages[position] = dataclasses.replace(
                    message, content=clip(message.content, 50)
                )
        request = self.request()
        if request.tokens() > endpoint.window:
            raise ModelError(
                say(
                    "This turn takes about {:,} tokens and {} holds {:,}; send less, or raise "
                    "model.window if the model allows it.",
                    request.tokens(),
                    endpoint.label,
                    endpoint.window,
                )
            )
        return request

    async def _rewrite(self, draft: str, instruction: str) -> str:
        asked = self.request()
        more = [Message("assistant", draft), Message("user", instruction)]
        request = dataclasses.replace(asked, messages=[*asked.messages, *more])
        reply = await self.run.models.complete(request, "rewrite")
        return reply.message.content or draft
