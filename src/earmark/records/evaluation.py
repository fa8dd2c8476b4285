"""What cross-validation returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metrics:
    """Fractions of 1. `map`, `precision`, `recall` and `f1` are means over the classes."""

    accuracy: float
    map_at_3: float
    map: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Fold(Metrics):
    fold: str
    draw: int
    labeled: int
    pool: int
    tested: int
    train_s: float
    labels_only: Metrics | None


@dataclass(frozen=True)
class LabelsOnly(Metrics):
    """The better of the student and an SVM on encoder zero, when neither has the pool."""

    accuracy_sd: float
    method: str


@dataclass(frozen=True)
class Evaluation(Metrics):
    """Metrics of all folds' test scores pooled, and of each fold."""

    accuracy_sd: float  # over folds and draws
    labels_only: LabelsOnly | None
    teacher: Metrics | None  # these two only for the whole job
    linear_probe: Metrics | None  # on the teacher's frames, from the labels alone
    folds: list[Fold]
    recipe: str
    parameters: int  # of what tags
    train_s: float  # of a fold, on average
    tag_s_per_hour: float  # of one core, from decoded audio to scores
    classes: list[str]
    confusion: list[list[int]]  # rows are true classes, columns the best scored; the last is for clips with no score
    notes: list[str]
