"""The recommender's stored formats. To change one, append a step to its migrations."""

from newsbase.io.formats import Format, Migration
from newsrec import version_1

MODEL = Format("recommender model", (Migration(version_1.manifest, version_1.files),))
PREPARED_LOG = Format("prepared log", (Migration(table=version_1.table),))
