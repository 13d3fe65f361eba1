"""From version 1 of the stored formats to version 2.

These steps spell out both layouts, since the code that reads the current one will change again.
"""

import json

import numpy as np
import pyarrow as pa
import safetensors.numpy

from newsbase.io.formats import Files, Manifest

Arrays = dict[str, np.ndarray]
POOLING = "sentence/1_Pooling/config.json"
LIVE_SIGNALS = [
    "click_lift_4h",
    "click_lift_16h",
    "attention_lift_4h",
    "reach_1h",
    "reach_16h",
    "age",
]
NEW_COLUMNS = {
    "added": pa.timestamp("ms", "UTC"),
    **dict.fromkeys(["subtopic", "url", "image", "tags", "attributes"], pa.string()),
    "expires": pa.timestamp("ms", "UTC"),
}


def table(name: str, rows: pa.Table) -> pa.Table:
    if name == "articles.parquet":
        for place, (column, kind) in enumerate(NEW_COLUMNS.items(), 6):
            rows = rows.add_column(place, column, pa.nulls(len(rows), kind))
        return rows
    if not name.startswith("impressions/"):
        return rows
    return rows.append_column("context", pa.nulls(len(rows), pa.string()))


def manifest(stored: Manifest) -> Manifest:
    settings = dict(stored["settings"])
    if stored["model"] in ("tanr-live", "popular"):
        settings["count_repeats"] = True
    if stored["model"] == "tanr-live":
        del settings["adapter_size"]
        settings |= {"signals": ["attention", *LIVE_SIGNALS], "hidden_size": 0}
    return stored | {"settings": settings, "most_read": None}


def _past(old: Arrays, topics: int) -> Arrays:
    """Convert the counts. The site's row came first, and the half-lives were 1, 4 and 16 hours."""
    count = len(old["articles"])
    sums = np.zeros((count, 6, 3))
    sums[:, 2:] = old["sums"][:, [0, 1, 2, 2]]
    new = {name: old[name] for name in ("time", "known", "seen")}
    new |= {"articles": old["articles"][1:], "first_seen": old["first_seen"][1:]}
    for name, columns in ("reads", [0, 0]), ("exposures", [1, 2]):
        new[f"{name}.keys"] = np.append(0, np.arange(2, count + 1))[:count]
        new[f"{name}.values"] = np.ascontiguousarray(sums[:, :, columns])
        new[f"{name}.origin"] = old["time"]
    return new | {"topic_shares": np.zeros(topics)}


def _scalars(old: Arrays, name: str) -> np.ndarray:
    start, change = old[f"{name}.start"], 20 * old[f"{name}.change"]
    return np.where(start == 0, change / 4, start * np.exp(change))


def _tanr_live(old: Arrays) -> Arrays:
    """Its score was linear in `attention` and six signals, and it answered both questions."""
    scale, focus, topic_scale = _scalars(old, "scalars")
    bias = old.get("topic_predictor.bias", np.zeros(0))
    width = len(old["centre"]) - len(bias)
    mixing = np.eye(width)
    if "adapter.0.weight" in old:
        mixing += (old["adapter.1.weight"] @ old["adapter.0.weight"]).T
    weights = np.tile([scale, *_scalars(old, "signal_weights")], (2, 1))
    new = {
        "weights": weights,
        "mean": np.zeros_like(weights),
        "scale": np.ones_like(weights),
        "sharpness": focus,
        "headlines.topic_weights": old.get("topic_predictor.weight", np.zeros((0, width))),
        "headlines.topic_bias": bias,
        "headlines.topic_scale": topic_scale,
        "headlines.centre": old["centre"],
        "headlines.mixing": mixing,
        # Only the shortlist uses these, and random directions keep cosines roughly.
        "headlines.directions": np.random.RandomState(0).normal(0, 1 / 8, (width + len(bias), 64)),
        "headlines.idf": np.zeros(2**17),
        "headlines.tag_idf": np.ones(2**15),
    }
    return {name: np.array(values, np.float32, order="C") for name, values in new.items()}


def files(stored: Manifest, old: Files) -> Files:
    past = _past(safetensors.numpy.load(old["past.safetensors"]), len(stored["topics"]))
    new = old | {"past.safetensors": safetensors.numpy.save(past)}
    if stored["model"] == "tanr-live":
        weights = _tanr_live(safetensors.numpy.load(old["weights.safetensors"]))
        new["weights.safetensors"] = safetensors.numpy.save(weights)
    if POOLING in old:  # whatever it says, the model was trained on the first token or the mean
        is_first = json.loads(old[POOLING]).get("pooling_mode_cls_token")
        new[POOLING] = json.dumps({"pooling_mode": "cls" if is_first else "mean"}).encode()
    return new
