"""Failures that are not bugs. Their text names the cause and is shown without a traceback."""


class SpamdError(Exception):
    pass


class LogUnavailable(SpamdError):
    """The lesson log cannot be used now: it is down, locked, full or damaged."""


class ModelUnavailable(SpamdError):
    """The model file is missing or unusable. The lesson log can always rebuild it."""
