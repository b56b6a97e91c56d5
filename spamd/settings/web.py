"""Settings for the web page, /metrics and /healthz."""

from spamd.settings.values import Count, Endpoint, Positive, Section


class Web(Section, frozen=True):
    listen: Endpoint | None = None
    history_days: Positive = 7
    history_messages: Count = 10_000
