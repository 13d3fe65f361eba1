"""The live signals: how much an article has been clicked and shown lately, and how old it is.

Training, evaluation and the server all get them from `signals`.
"""

import numpy as np

from newsrec.data.schema import HOUR, NEVER
from newsrec.signals.counts import ATTENTION, CLICKS, EXPOSURES, SITE, Counts, Events, decay

SIGNALS = (
    "click_lift_4h",
    "click_lift_16h",
    "attention_lift_4h",
    "reach_1h",
    "reach_16h",
    "age",
)
PRIOR_CLICKS = 2.0
PRIOR_IMPRESSIONS = 30.0


def signals(
    articles: np.ndarray,
    times: np.ndarray,
    published: np.ndarray,
    counts: Counts,
    recent: Events | None = None,
    delay: int = 0,
) -> np.ndarray:
    """Return [articles, SIGNALS], each at its own time. `recent` events count after `delay`.

    A lift is log(clicks / the clicks that the site's average article would have got), with a
    prior that pulls it to 0 when evidence is thin. Reach is the share of impressions that showed
    the article. Both are proportions, so they keep their meaning in denser or sparser traffic,
    and both are 0 when there are no events. Age runs from publication, else from first sight.
    """

    def known(rows: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums, first_seen = counts.look_up(rows)
        if recent is not None:
            more, first_recent = recent.before(rows, at - delay, counts.time)
            sums, first_seen = sums + more, np.minimum(first_seen, first_recent)
        return sums * decay(np.maximum(at - counts.time, 0)), first_seen

    own, first_seen = known(articles, times)
    moments, moment = np.unique(times, return_inverse=True)
    site = known(np.full(len(moments), SITE), moments)[0][moment]

    def lift(half_life: int, per: int) -> np.ndarray:
        rate = site[:, half_life, CLICKS] / np.maximum(site[:, half_life, per], 1e-9)
        expected = own[:, half_life, per] * rate
        return np.log((own[:, half_life, CLICKS] + PRIOR_CLICKS) / (expected + PRIOR_CLICKS))

    def reach(half_life: int) -> np.ndarray:
        impressions = site[:, half_life, ATTENTION] + PRIOR_IMPRESSIONS
        return np.log1p(100 * own[:, half_life, EXPOSURES] / impressions)

    born = np.minimum(np.where(published != NEVER, published, first_seen), times)
    age = np.log1p((times - born) / HOUR)
    columns = [lift(1, EXPOSURES), lift(2, EXPOSURES), lift(1, ATTENTION), reach(0), reach(2), age]
    return np.stack(columns, 1).astype(np.float32)
