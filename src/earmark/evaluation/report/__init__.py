"""The report on cross-validation: one HTML file that needs no network and no script."""

from earmark.evaluation.report.layout import page

__all__ = ["page"]
