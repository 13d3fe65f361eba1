"""The recommender's stored formats. To change one, append a step to its migrations."""

from newsbase.io.formats import Format

MODEL = Format("recommender model", migrations=())
PREPARED_LOG = Format("prepared log", migrations=())
