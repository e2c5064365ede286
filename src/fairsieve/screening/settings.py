"""The settings of validation and screening."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fairsieve.learners.guard import MAX_GUARDED
from fairsieve.screening.admission.declared import Expectation
from fairsieve.screening.verdicts import FALSE_ALARM_RATE, Filter, FilterName
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.settings import Names, TableSettings
from fairsieve.table.splits import SplitKind


class ScreeningSettings(TableSettings):
    split: SplitKind | None = None
    """What the test rows are: a random fifth (`rows`), the latest fifth (`time`), or whole
    `sources`. The default is `time` with a time column, and otherwise `rows`."""
    outcome_delay: float | None = Field(None, ge=0, allow_inf_nan=False)
    """An outcome is final this many days after its row's time, or so many of a numeric time's
    units. Rows that are more recent than that, counted from the latest row, are set aside. 0 says
    that every outcome is final."""
    expectations: tuple[Expectation, ...] = ()
    """Checks for every source, besides those derived from the majority."""

    filter: FilterName = "auto"
    """How sources are screened."""
    false_alarm_rate: float = Field(FALSE_ALARM_RATE, gt=0, lt=1)
    """For `auto`, the share of runs on clean sources that its tests are set to act on any in."""
    salvage: bool = True
    """Blank or set aside only what harms, and use the rest of its source, which is then `trimmed`.
    If false, any finding that acts rejects its whole source."""
    guard: int = Field(0, ge=0, le=MAX_GUARDED)
    """Bound what any this many of the used sources can do to a score, detected or not."""
    trust: Names = ()
    """Sources that are kept whatever the filter finds."""
    exclude: Names = ()
    """Sources that are left out, and have no vote."""
    max_bad: int | None = Field(None, ge=0)
    """How many sources `flea` drops. The default is just under half."""
    max_discrepancy: Annotated[float, Field(gt=0, le=1)] | Literal["calibrated", "theory"] = (
        "calibrated"
    )
    """The largest discrepancy at which two sources agree, for the `discrepancy` filter."""
    reference: SourceFile | None = None
    """Rows that you trust, which the `weights` filter compares each source with."""

    @model_validator(mode="after")
    def _screening_has_what_it_needs(self) -> Self:
        if self.filter == "weights" and not self.reference:
            raise ValueError("the weights filter needs rows that you trust. Give --reference FILE")
        if self.guard and self.filter == "weights":
            raise ValueError(
                "guard needs sources that each teach alone, and the weights filter blends them. "
                "Keep one"
            )
        if self.split == "time" and not self.time_column:
            raise ValueError("a split by time needs the rows' times. Name them with --time-column")
        if self.outcome_delay is not None and not self.time_column:
            raise ValueError("outcome_delay needs the rows' times. Name them with --time-column")
        if self.split == "sources" and self.test:
            raise ValueError(
                "split: sources chooses the test rows, and `test` gives them; keep one"
            )
        if self.split not in (None, "rows") and self.filter == "weights":
            raise ValueError(
                "under the weights filter the reference selects and evaluates the model, so the "
                "sources are not split. Leave `split` out"
            )
        return self

    @property
    def filter_options(self) -> Filter:
        return Filter(
            self.filter,
            self.max_bad,
            self.max_discrepancy,
            self.false_alarm_rate,
            self.trust,
            self.exclude,
            self.salvage,
            self.sample_rows,
        )

    @property
    def split_kind(self) -> SplitKind:
        return self.split or ("time" if self.time_column and self.filter != "weights" else "rows")
