"""The verbs that cross-validate. They use the home's settings, and leave it as it was."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.api.base import Base, PathLike
from earmark.errors import UsageError
from earmark.records.evaluation import Evaluation
from earmark.settings.recipes import WHOLE_JOB, combinations

if TYPE_CHECKING:
    from earmark.evaluation.cross_validation import Protocol

REPORT_SUFFIXES = (".html", ".htm", ".json")


class Evaluating(Base):
    def evaluate(
        self,
        source: PathLike,
        *,
        recipe: str = WHOLE_JOB,
        audio_root: PathLike | None = None,
        labels_per_class: int | None = None,
        test_folds: Iterable[str | int] = (),
        draws: int = 1,
        seed: int = 0,
        baselines: bool = True,
        report: PathLike | None = None,
    ) -> Evaluation:
        """Cross-validates the whole job, or a recipe such as "tdnn-paper speed=true", on a labelled source."""
        from earmark.evaluation.cross_validation import Protocol

        protocol = Protocol(labels_per_class, list(map(str, test_folds)), draws, seed, baselines)
        return self._studied(source, combinations([recipe], {}), protocol, audio_root, report, as_list=False)[0]

    def compare(
        self,
        source: PathLike,
        recipes: str | Iterable[str],
        *,
        grid: Mapping[str, Iterable[object]] | None = None,
        audio_root: PathLike | None = None,
        labels_per_class: int | None = None,
        test_folds: Iterable[str | int] = (),
        draws: int = 1,
        seed: int = 0,
        report: PathLike | None = None,
    ) -> list[Evaluation]:
        """Cross-validates each recipe, with each combination of the grid's values, on the same splits."""
        from earmark.evaluation.cross_validation import Protocol

        values = {key: [own] if isinstance(own, str | int | float) else own for key, own in (grid or {}).items()}
        names = combinations([recipes] if isinstance(recipes, str) else recipes, values)
        protocol = Protocol(labels_per_class, list(map(str, test_folds)), draws, seed, baselines=False)
        return self._studied(source, names, protocol, audio_root, report, as_list=True)

    def _studied(
        self,
        source: PathLike,
        names: list[str],
        protocol: Protocol,
        audio_root: PathLike | None,
        report: PathLike | None,
        as_list: bool,
    ) -> list[Evaluation]:
        from earmark.evaluation.cross_validation import cross_validated
        from earmark.evaluation.reporting import write_report
        from earmark.ingest.sources import read_labelled

        path = None if report is None else Path(report).expanduser().absolute()
        if path and not (path.suffix.lower() in REPORT_SUFFIXES and path.parent.is_dir() and not path.is_dir()):
            raise UsageError(f"The report is an .html or .json file in a folder that exists; got {report}.")
        items = read_labelled(source, self._lookup(audio_root)).items
        with cross_validated(items, names, protocol, self.settings, self._progress) as studies:
            if path:
                advance = self._progress("Writing the report", 1)
                write_report(path, studies, self.settings.trunk, as_list)
                advance(1)
        return [study.evaluation for study in studies]
