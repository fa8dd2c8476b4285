"""The `earmark` command."""

import os
import sys
from pathlib import Path

from earmark.errors import EarmarkError, UsageError

FAILED, WRONG_USAGE, SOME_FAILED = 1, 2, 3  # exit statuses


def main(arguments: list[str] | None = None) -> None:
    from earmark.cli.commands import app
    from earmark.cli.terminal import complain

    try:
        app(arguments, prog_name="earmark")
    except (EarmarkError, OSError) as error:
        complain(str(error))
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)


def job(command: str) -> None:
    """Runs one command as a script, where `--home` may stand anywhere among the arguments."""
    import argparse

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--home", default=os.environ.get("EARMARK_HOME"))
    known, rest = parser.parse_known_args()
    # A submitted job starts in a folder of Ray's, where a relative home would be lost with the job.
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and not Path(known.home or "").expanduser().is_absolute():
        parser.error("a Ray job needs an absolute home: pass --home DIR, or set EARMARK_HOME on the cluster")
    main([*(["--home", known.home] if known.home else []), command, *rest])


def pseudo_label_job() -> None:
    job("pseudo-label")
