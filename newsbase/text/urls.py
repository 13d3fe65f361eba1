"""One spelling for the many URLs of a page."""

import re
from functools import lru_cache
from urllib.parse import quote

import pyarrow as pa

from newsbase.ragged import flat

WEB = re.compile(r"(?P<origin>https?://[^/?#]+)(?P<path>[^?#]*)\??(?P<query>[^#]*)", re.I)
TRACKING = re.compile(
    r"(utm|at|mtm|pk|mc|ns|hsa|itm)_\w+|(fb|g|d|ms|y|tw|tt)clid|[gw]braid|gad_\w+|_ga|_gl|_hs\w+"
    r"|igshid|mkt_tok|srsltid|ocid|cmp|cmpid|smid|smtyp|xtor|wt[._]mc(_id)?|ref_src",
    re.I,
)
"""The names of parameters that say where a visitor came from, and never which page is meant."""
LEFT_BY_BROWSERS = "!$%&'()*+,/:;=?@[]"


@lru_cache(maxsize=2**16)
def clean_url(text: str) -> str:
    """Drop a URL's tracking parameters and fragment, and escape it as a browser does.

    Any text that is not an http(s) URL stays as it is.
    """
    if not (url := WEB.match(text)):
        return text
    kept = [p for p in url["query"].split("&") if p and not TRACKING.fullmatch(p.partition("=")[0])]
    rest = quote(url["path"] + ("?" + "&".join(kept) if kept else ""), LEFT_BY_BROWSERS)
    return url["origin"].lower() + re.sub("%[0-9a-fA-F]{2}", lambda code: code[0].upper(), rest)


def clean_urls(texts: pa.Array) -> pa.Array:
    coded = flat(texts).dictionary_encode()
    return pa.array(map(clean_url, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
