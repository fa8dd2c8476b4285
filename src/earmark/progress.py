"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Advance = Callable[[int], None]
"""Reports that so many more steps are done."""

Progress = Callable[[str, int], Advance]
"""Starts a piece of work, given its title and its number of steps."""


def unreported(title: str, total: int) -> Advance:
    return lambda steps: None
