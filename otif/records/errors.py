"""The errors that a user can act on. Each message is one sentence that names the cause."""


class OtifError(Exception):
    """The work could not be done."""


class UsageError(OtifError, ValueError):
    """The call itself is wrong, such as an unknown class or an empty time range."""


class VideoError(OtifError):
    """One input cannot be read. Other inputs are not affected."""


class DownloadError(OtifError):
    """A model could not be downloaded. A later attempt may succeed."""


class ModelUnavailableError(OtifError):
    """The hub refuses a model, or its files do not export correctly. A later attempt would fail too."""
