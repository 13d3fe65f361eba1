"""One model version, ready to answer. A deployment builds a new engine and swaps it in."""

from serve.engines.base import Engine
from serve.engines.keywords import KeywordEngine
from serve.engines.rec import RecEngine

ENGINES: dict[str, type[Engine]] = {"rec": RecEngine, "keywords": KeywordEngine}
