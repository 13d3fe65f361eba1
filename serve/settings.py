"""How the applications run."""

import ipaddress
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from newsbase.settings import Settings

API_KEY, STORE = "NEWSDESK_API_KEY", "NEWSDESK_STORE"
"""Environment variables. Secrets stay out of command lines and config files."""
POPULAR, IN_STORE = "popular", "store:"
"""What `deploy` takes besides a folder: the most read articles, or a version in the store."""


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


class ServeSettings(Settings):
    """The settings of one application."""

    min_replicas: int = Field(1, ge=1)
    max_replicas: int = Field(4, ge=1)
    replica_cpus: float = Field(0, ge=0)
    """What each replica reserves. On a cluster, 1 makes Ray add machines as replicas grow."""
    replica_gpus: float = Field(0, ge=0)
    """The GPUs that each replica reserves. It uses no others."""
    target_requests: int = Field(24, ge=1)
    """Replicas are added while each has more requests than this in progress."""
    max_requests: int = Field(64, ge=1)
    """The most that a replica scores at once."""
    max_queued: int = Field(128, ge=1)
    """Requests that may wait beyond those, per replica. Further ones get 429."""
    upscale_delay: float = Field(5, ge=0)
    """Seconds of high load before a replica is added."""
    downscale_delay: float = Field(120, ge=0)
    """Seconds of low load before a replica is removed."""
    timezone: str = "UTC"
    """The zone of times that name none."""
    window_hours: float = Field(168, gt=0, le=1e6)
    """Only articles this recent are held in memory, and recommended."""
    retention_days: float | None = Field(None, ge=1, le=1e5)
    """Older impressions are deleted from the store. By default all are kept."""
    clean_urls: bool = False
    """Whether ids that are URLs lose their tracking parameters and fragments."""
    feeds: tuple[str, ...] = ()
    """The feeds among `--articles`, which are polled."""
    feed_seconds: float = Field(60, ge=1)
    """Seconds between two polls of a feed."""
    feed_ids: Literal["link", "guid"] = "link"
    """What names the articles of a feed."""
    site_rate: float = Field(20, gt=0)
    """How many requests a second one address may send to one replica with the site key."""
    public_proxies: int = Field(0, ge=0)
    """How many proxies in front have public addresses, such as a CDN's."""
    live: bool | None = None
    """Overrides the recommender's own setting."""
    feedback_delay: float | None = Field(None, ge=0, le=86_400)
    """Overrides the recommender's own setting."""
    count_repeats: bool | None = None
    """Overrides the recommender's own setting."""
    variety: float | None = Field(None, ge=0, le=100)
    fatigue: float | None = Field(None, ge=0, le=100)
    explore: float | None = Field(None, ge=0, le=1)
    """These three override the recommender's list rules."""

    @property
    def most_waiting(self) -> int:
        """How many requests of one sort a replica holds before it answers 429."""
        return self.max_requests + self.max_queued

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas is above max_replicas")
        return self


def by_kind(values: Mapping[str, Any], kinds: Sequence[str]) -> dict[str, ServeSettings]:
    """Return each application's settings. A key such as `rec.max_replicas` applies to only one."""
    common = {k: v for k, v in values.items() if not str(k).startswith(("rec.", "keywords."))}
    own = {
        kind: {
            k.removeprefix(f"{kind}."): v
            for k, v in values.items()
            if str(k).startswith(f"{kind}.")
        }
        for kind in kinds
    }
    return {kind: ServeSettings.parse(common | own[kind]) for kind in kinds}
