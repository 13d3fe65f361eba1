"""The interface over which every stage is written, and its implementation in this process.

`pipelines.runtime` has the other implementation, on Ray Data and Ray Train.
"""

from newsbase.runner.base import Blocks, Runner, Shared, boxed
from newsbase.runner.local import LocalBlocks, LocalRunner
from newsbase.runner.source import Source

__all__ = ["Blocks", "LocalBlocks", "LocalRunner", "Runner", "Shared", "Source", "boxed"]
