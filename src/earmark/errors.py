"""Errors whose message is meant for the user."""


class EarmarkError(Exception):
    """Something that the user can put right. The message names the place, the cause and the fix."""


class UsageError(EarmarkError):
    """The arguments of a call make no sense together."""


class HomeBusyError(EarmarkError):
    """Another job is running in the home."""


class NotFoundError(EarmarkError):
    """No upload, queue item, block or token has that name."""


class ConflictError(EarmarkError):
    """What was asked for does not fit what is stored now."""


class NoModelError(EarmarkError):
    """The home has no encoder, or no recogniser, yet."""


class MissingFileError(EarmarkError):
    """A row names a file that is not there, or is damaged."""


class InputError(EarmarkError):
    """One input cannot be read. It becomes that input's record and costs no other."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message
