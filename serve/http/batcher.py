"""Answering all waiting requests with one call."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Q = TypeVar("Q")
A = TypeVar("A")


class Batcher(Generic[Q, A]):
    """Answers all waiting requests with one call, in a thread.

    There is no timer. A lone request starts at once, and those that arrive while it runs form the
    next batch.
    """

    def __init__(self, answer: Callable[[list[Q]], Sequence[A]]) -> None:
        self._answer = answer
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Q, asyncio.Future[A]]] = []
        self._running: asyncio.Task[None] | None = None

    async def ask(self, question: Q) -> A:
        loop = asyncio.get_running_loop()
        self._waiting.append((question, answer := loop.create_future()))
        if self._running is None or self._running.done():
            self._running = loop.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            work = self._thread.submit(self._answer, [question for question, _ in batch])
            await asyncio.wait([results := asyncio.wrap_future(work)])
            for number, (_, answer) in enumerate(batch):
                if answer.done():  # its client has left
                    continue
                if error := results.exception():
                    answer.set_exception(error)
                else:
                    answer.set_result(results.result()[number])
