"""The errors that are the user's to fix. Each message names the cause and the fix."""


class EpiscanError(Exception):
    """Base of every error that episcan raises on purpose."""


class DataError(EpiscanError):
    """A file or dataset cannot be used as it is (exit status 1)."""


class UsageError(EpiscanError):
    """The options contradict each other or ask for the impossible (exit status 2)."""
