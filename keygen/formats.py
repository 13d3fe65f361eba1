"""The keyword generator's stored formats. To change one, append a step to its migrations."""

from newsbase.io.formats import Format

MODEL = Format("keyword model", migrations=())
PREPARED_CORPUS = Format("prepared corpus", migrations=())
