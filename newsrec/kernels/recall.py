"""The loop behind `signals.memory`: what a reader's earlier impressions say about articles."""

import numpy as np

from newsrec.kernels.compiled import compiled

TIMES_SEEN, SINCE_SEEN, SINCE_CLICKED, EXPOSURE_GAP, CLICK_GAP = range(5)
"""The columns of a recollection. `signals.memory.Memory` says what they mean."""


@compiled()
def recall(
    past_times: np.ndarray,
    past_is_list: np.ndarray,
    past_articles: np.ndarray,
    past_clicked: np.ndarray,
    past_offsets: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    times: np.ndarray,
    delay: int,
    wants_all: np.ndarray,
    candidates: np.ndarray,
    offsets: np.ndarray,
    article_count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum up the past impressions `starts[row]:stops[row]`, article by article, for each row.

    A row gets all clicked articles, newest first, and then its candidates, or with `wants_all` all
    the others. Returns the articles, their recollections, and the offsets of the rows.
    """
    clicks = np.zeros(len(past_clicked) + 1, np.int64)
    clicks[1:] = np.cumsum(past_clicked)
    room = 0
    for row in range(len(times)):
        first, last = past_offsets[starts[row]], past_offsets[stops[row]]
        needed = offsets[row + 1] - offsets[row] + clicks[last] - clicks[first]
        room += last - first if wants_all[row] else min(last - first, needed)
    articles = np.empty(room, np.int32)
    found = np.empty((room, 5), np.float32)
    found_offsets = np.zeros(len(times) + 1, np.int64)
    wanted_by = np.full(article_count, -1)
    places = np.full(article_count, -1)
    count = 0
    for row in range(len(times)):
        for article in candidates[offsets[row] : offsets[row + 1]]:
            if article >= 0:
                wanted_by[article] = row
        items = range(past_offsets[stops[row]] - 1, past_offsets[starts[row]] - 1, -1)
        for clicks_only in True, False:  # so the order of the clicks does not depend on the others
            for item in items:
                article = past_articles[item]
                if article < 0 or places[article] >= found_offsets[row]:
                    continue
                is_wanted = not clicks_only and (wants_all[row] or wanted_by[article] == row)
                if is_wanted or past_clicked[item]:
                    places[article] = count
                    articles[count] = article
                    found[count] = np.inf
                    found[count, TIMES_SEEN] = 0
                    count += 1
        for past in range(starts[row], stops[row]):
            ago = times[row] - past_times[past]
            for item in range(past_offsets[past], past_offsets[past + 1]):
                article, clicked = past_articles[item], past_clicked[item]
                if article < 0 or places[article] < found_offsets[row]:
                    continue
                own = found[places[article]]
                if ago > 0:
                    own[TIMES_SEEN] += 1
                    own[SINCE_SEEN] = min(own[SINCE_SEEN], ago)
                if clicked and ago > delay:
                    own[SINCE_CLICKED] = min(own[SINCE_CLICKED], ago)
                if past_is_list[past]:
                    own[EXPOSURE_GAP] = min(own[EXPOSURE_GAP], ago)
                if clicked:
                    own[CLICK_GAP] = min(own[CLICK_GAP], ago)
        found_offsets[row + 1] = count
    return articles[:count], found[:count], found_offsets
