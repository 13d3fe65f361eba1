"""Test metrics of the recommenders, as means of three seeds.

python -m benchmarks.rec_accuracy TRAIN TEST [VARIANT...]

The environment variable SEEDS sets another number of seeds.
"""

import os
import sys
import tempfile

import numpy as np

from newsrec.evaluation.metrics import METRICS
from pipelines import rec

SEEDS = range(int(os.environ.get("SEEDS", 3)))
# Name: model, settings, workers.
VARIANTS = {
    "tanr": ("tanr", {}, 1),
    "tanr-two-workers": ("tanr", {}, 2),
    "tanr-basic": ("tanr-basic", {}, 1),
    "tanr-live": ("tanr-live", {}, 1),
    "live-no-topics": ("tanr-live", {"topic_weight": 0}, 1),
    "live-no-attention": ("tanr-live", {"news_attention": False}, 1),
    "live-no-encoder": ("tanr-live", {"encoder": "words"}, 1),
}
PROTOCOLS = {"static": {"live": False}, "replay": {}, "replay, a fifth": {"feedback_share": 0.2}}


def main(train_logs: str, test_logs: str, *names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in names or VARIANTS:
            model, settings, workers = VARIANTS[name]
            runs: dict[str, list[list[float]]] = {}
            for seed in SEEDS:
                trained = rec.train(
                    train_logs, out=folder, model=model, workers=workers, seed=seed, **settings
                )
                print(f"{name}, seed {seed}: validation auc {trained.validation.auc:.4f}")
                for protocol, values in PROTOCOLS.items():
                    if protocol == "static" or trained.protocol == "replay":
                        report = rec.evaluate(folder, test_logs, **values).to_dict()
                        runs.setdefault(protocol, []).append([report[m] for m in METRICS])
            for protocol, metrics in runs.items():
                means = zip(METRICS, np.mean(metrics, 0), strict=True)
                each = ", ".join(f"{run[0]:.4f}" for run in metrics)
                text = ", ".join(f"{metric} {mean:.4f}" for metric, mean in means)
                print(f"{name}, {protocol}: {text} (AUC by seed: {each})", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
