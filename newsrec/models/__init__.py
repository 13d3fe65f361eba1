"""The registry. A new model is one file here, and one line below."""

from newsrec.models.base import RecModel
from newsrec.models.tanr import Tanr, TanrBasic
from newsrec.models.tanr_live import TanrLive

MODELS: dict[str, type[RecModel]] = {
    "tanr-live": TanrLive,
    "tanr": Tanr,
    "tanr-basic": TanrBasic,
}
DEFAULT_MODEL = "tanr-live"
