"""The `[analysis.compare]` settings, shared by `compare` and `plan`."""

from pydantic import BaseModel, ConfigDict, Field


class CompareSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    margin: float = Field(default=0.02, ge=0, lt=1, description="The largest loss to accept; 0.02 is two points.")
    guardrails: tuple[str, ...] = Field(
        default=("confirmed_success", "verified_success"),
        description="Signals that, where logged, must be no worse than the margin before an arm is recommended.",
    )
    alpha: float = Field(default=0.05, gt=0, lt=0.5, description="The chance of ever naming a false winner.")
    power: float = Field(default=0.8, ge=0.5, lt=1, description="The chance of an answer that forecasts aim for.")
    tuned_for: float = Field(
        default=0.02,
        gt=0,
        lt=1,
        description="The sequential interval is tightest when it is about this wide on each side. Set it in advance.",
    )
    min_clusters: int = Field(default=50, ge=2, description="Users (else sessions) a side needs in live traffic.")
    min_cases: int = Field(default=10, ge=2, description="Shared cases that a benchmark comparison needs.")
    min_outcomes: int = Field(default=10, ge=0, description="Good units, and bad units, a side needs in live traffic.")
