"""The keyword generator's stored formats. To change one, append a step to its migrations."""

from keygen import version_1
from newsbase.io.formats import Format, Migration

MODEL = Format("keyword model", (Migration(version_1.manifest, version_1.files),))
PREPARED_CORPUS = Format("prepared corpus", (Migration(table=version_1.table),))
