"""The `earmark` command."""

import argparse
import atexit
import gc
import os
import signal
import sys
from pathlib import Path

from earmark.errors import EarmarkError, UsageError

FAILED, WRONG_USAGE, SOME_FAILED = 1, 2, 3  # exit statuses
YOUNG_OBJECTS = 50_000  # between collections


def main(arguments: list[str] | None = None) -> None:
    _collect_less()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is as orderly as Ctrl-C
    # Importing a module adds its commands.
    from earmark.cli import stages, queries, topics, curation, moderation, evaluation, operations, service  # noqa: F401, I001
    from earmark.cli.app import app
    from earmark.cli.terminal import complain

    home, rest = _split_home(arguments)
    try:
        app([*([f"--home={home}"] if home else []), *rest], prog_name="earmark")
    except (EarmarkError, OSError) as error:
        complain(str(error))
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)


def job(command: str) -> None:
    """Runs one command as a script for `ray job submit`."""
    home = _split_home(None)[0] or os.environ.get("EARMARK_HOME", "")
    # A submitted job starts in a folder of Ray's, where a relative home would be lost with the job.
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and not Path(home).expanduser().is_absolute():
        print("Error: a Ray job needs an absolute home. Pass --home DIR, or set EARMARK_HOME.", file=sys.stderr)
        sys.exit(WRONG_USAGE)
    main([command, *sys.argv[1:]])


def pseudo_label_job() -> None:
    job("pseudo-label")


def _collect_less() -> None:
    """Searching the libraries' objects for garbage, on import and at exit, is much of a short command's time."""
    gc.set_threshold(YOUNG_OBJECTS)

    @atexit.register
    def freeze() -> None:
        if "torch" not in sys.modules:  # its Triton would report the uncollected objects as leaks
            gc.freeze()


def _split_home(arguments: list[str] | None) -> tuple[str | None, list[str]]:
    """`--home` may stand anywhere."""
    parser = argparse.ArgumentParser("earmark", add_help=False, allow_abbrev=False)
    parser.add_argument("--home")
    known, rest = parser.parse_known_args(arguments)
    return known.home, rest
