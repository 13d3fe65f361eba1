"""The registry. A new model is one file here, and one line below."""

from newsrec.models import (
    baselines,
    cnn,
    deepfm,
    dfm,
    dkn,
    dssm,
    gru,
    libfm,
    lstur,
    miner,
    naml,
    nrms,
    tanr,
    tanr_live,
    tanr_plm,
    wide_deep,
)
from newsrec.models.base import RecModel

MODELS: dict[str, type[RecModel]] = {
    "random": baselines.Random,
    "popular": baselines.Popular,
    "libfm": libfm.LibFm,
    "cnn": cnn.Cnn,
    "dssm": dssm.Dssm,
    "wide-deep": wide_deep.WideDeep,
    "deepfm": deepfm.DeepFm,
    "dfm": dfm.Dfm,
    "dkn": dkn.Dkn,
    "gru": gru.Gru,
    "nrms": nrms.Nrms,
    "naml": naml.Naml,
    "lstur": lstur.Lstur,
    "miner": miner.Miner,
    "tanr-basic": tanr.TanrBasic,
    "tanr": tanr.Tanr,
    "tanr-plm": tanr_plm.TanrPlm,
    "tanr-live": tanr_live.TanrLive,
}
DEFAULT_MODEL = "tanr-live"
