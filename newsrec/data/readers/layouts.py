"""The columns of the tables that a log can have."""

from dataclasses import replace

from newsbase.io.tables import Headerless, Layout
from newsrec.data.readers.dates import MIND

SHARED = {
    "impression_id": "impression_id impression",
    "user_id": "user_id user reader_id reader",
    "time": "time impression_time timestamp event_time click_time datetime",
    "history": "history",
    "placement": "placement",
    "device": "device device_type",
    "context": "context",
}
LISTS = Layout(
    "a row per impression",
    SHARED
    | {
        "impression_id": "impression_id id",
        "candidates": "candidates impressions article_ids_inview",
        "clicked": "article_ids_clicked clicked",
    },
    required=("time", "candidates"),
    headerless=(
        Headerless(
            MIND,
            r"([^\t]*\t){2}[^\t]*\d[^\t]*\t",
            ("impression_id", "user_id", "time", "history", "candidates"),
            least=5,
        ),
    ),
)
LONG = Layout(
    "a row per article",
    SHARED | {"article_id": "article_id news_id item_id article", "clicked": "clicked click label"},
    required=("user_id", "time", "article_id"),
    sparse=("user_id",),
)
HISTORIES = Layout(
    "histories",
    {"user_id": SHARED["user_id"], "history": "history article_id_fixed"},
    required=("user_id", "history"),
)
CLICKS = replace(
    LONG,
    name="clicks on impressions",
    required=("impression_id", "article_id"),
    sparse=(),
    prefix="clicks:",
)
UNNAMED_CLICKS = replace(LONG, name="clicks", prefix="clicks:")
VIEWS = replace(
    LONG,
    name="page views",
    columns={ours: names for ours, names in LONG.columns.items() if ours != "impression_id"},
    prefix="views:",
)
