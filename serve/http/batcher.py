"""Answering all waiting requests with one call."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from serve.store.database import Unavailable

Q = TypeVar("Q")
A = TypeVar("A")
ENOUGH = 16
"""With this many, the fixed cost of a call no longer matters."""
QUIET_TURNS = 8
"""A few more turns of the event loop than a request takes from its socket to its route."""


class Overloaded(Exception):
    """Too many requests are waiting."""


class Batcher(Generic[Q, A]):
    """Answers all waiting requests with one call.

    There is no timer. A lone request starts at once, and those that arrive while it runs form the
    next batch. Each batcher has its own queue, so one that is stuck holds up no other.

    Args:
        answer: Returns an answer for each question.
        most: The size at which a batch is full.
        room: How many questions may be waiting or running. Further ones are refused.
        deadline: Seconds after which a call is given up, with all that wait behind it.
        size: What a question adds to the size of its batch.
        in_thread: Whether calls run in a thread, or else on the event loop.
    """

    def __init__(
        self,
        answer: Callable[[list[Q]], Sequence[A]],
        most: int,
        room: int,
        deadline: float | None = None,
        size: Callable[[Q], int] = lambda question: 1,
        in_thread: bool = True,
    ) -> None:
        self._answer, self._most, self._room = answer, most, room
        self._deadline, self._size = deadline, size
        self._thread = ThreadPoolExecutor(1) if in_thread else None
        self._waiting: deque[tuple[Q, asyncio.Future[A]]] = deque()
        self._running: asyncio.Task[None] | None = None
        self._in_progress = 0
        self._is_overdue = False

    async def ask(self, question: Q) -> A:
        if self._is_overdue:
            raise Unavailable("The store does not answer.")
        if len(self._waiting) + self._in_progress >= self._room:
            raise Overloaded
        loop = asyncio.get_running_loop()
        self._waiting.append((question, answer := loop.create_future()))
        if self._running is None or self._running.done():
            self._running = loop.create_task(self._drain())
        return await answer

    def _outcomes(self, questions: list[Q]) -> Sequence[A | Exception]:
        """If a batch fails, its questions are asked one by one, so that only the culprit fails."""
        try:
            return self._answer(questions)
        except Exception as error:
            if len(questions) == 1 or isinstance(error, Unavailable):
                return [error] * len(questions)
        return [self._outcomes([question])[0] for question in questions]

    def _next_batch(self) -> list[tuple[Q, asyncio.Future[A]]]:
        batch, size = [], 0
        while self._waiting and size < self._most:
            batch.append(self._waiting.popleft())
            size += self._size(batch[-1][0])
        return batch

    async def _gather(self) -> None:
        """Let the event loop bring in the requests that have reached this process already."""
        quiet = 0
        while quiet < QUIET_TURNS and (count := len(self._waiting)) < min(self._most, ENOUGH):
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._waiting) == count else 0

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            batch = self._next_batch()
            questions, answers = [q for q, _ in batch], [answer for _, answer in batch]
            if self._thread is None:
                _settle(answers, self._outcomes(questions))
                continue
            self._in_progress = len(batch)
            work = asyncio.wrap_future(self._thread.submit(self._outcomes, questions))
            await asyncio.wait([work], timeout=self._deadline)
            if not work.done():
                self._is_overdue = True
                late = [*answers, *(answer for _, answer in self._waiting)]
                self._waiting.clear()
                _settle(late, [Unavailable("The store does not answer.")] * len(late))
            _settle(answers, await work)
            self._is_overdue, self._in_progress = False, 0


def _settle(answers: Sequence[asyncio.Future[A]], outcomes: Sequence[A | Exception]) -> None:
    for answer, outcome in zip(answers, outcomes, strict=True):
        if answer.done():  # it is overdue, or its client has left
            continue
        if isinstance(outcome, Exception):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome)
