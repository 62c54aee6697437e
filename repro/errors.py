"""The exit statuses, and the errors that end a command with one message."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NO_ANSWER = 3


class ReproError(Exception):
    """No answer could be had. The message says why, and what to do next."""

    status = Exit.NO_ANSWER


class InvalidInputError(ReproError):
    """An argument or a file of the user's is wrong."""

    status = Exit.BAD_INPUT


class UnsupportedError(ReproError):
    """This machine cannot run the job, though another could. The suite skips it."""
