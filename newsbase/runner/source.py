"""An input that has been opened and found sound, before any runner starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from newsbase.io.location import Location
from newsbase.runner.base import Blocks, Runner


@dataclass(frozen=True, kw_only=True)
class Source:
    SMALL_BYTES: ClassVar[int]
    """Up to this size, doing the work in one process is quicker than starting Ray."""

    name: str
    size: int
    """About how many bytes it holds when unpacked."""
    paths: list[Location]
    """Its files, which no output may replace."""
    read: Callable[[Runner], Blocks]
    parse_start: Callable[[], None] = lambda: None
    """Raises any mistake that its first rows show."""
    is_prepared: bool = False
