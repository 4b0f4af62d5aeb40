"""The shapes of the answers about the registry and the nightly runs."""

from datetime import datetime

from pydantic import BaseModel, Field

from hearthcast.schemas.registry import Outcome


class Followed(BaseModel):
    kind: str
    serving: str | None = Field(description="The version that this server uses. Each worker has its own metric.")
    promoted: str | None = Field(description="The version that the registry named when it was last read.")
    problem: str | None = Field(description="Why the two may differ: a refused folder, or no way to the registry.")


class Registry(BaseModel):
    location: str | None = Field(description="With *** for any secret; null if the server follows no registry.")
    id: str | None
    kinds: list[Followed]


class Comparison(BaseModel):
    role: str = Field(description="What the rival is: incumbent, starter or constant.")
    rival: str
    games: int
    candidate_loss: float
    rival_loss: float
    low: float = Field(description="With `high`, the 95% interval of the candidate's log loss minus the rival's.")
    high: float
    margin: float
    passed: bool


class Verdict(BaseModel):
    kind: str
    outcome: Outcome
    reason: str
    candidate: str | None
    comparisons: list[Comparison]
    counts: dict[str, int]


class NightlyRun(BaseModel):
    name: str
    finished_at: datetime
    seconds: float
    error: str | None
    verdicts: list[Verdict]
    report: str = Field(description="The path of its HTML report on this server.")


class Nightly(BaseModel):
    last_success_at: datetime | None
    next_run_at: datetime | None = Field(description="Null unless the server has `--nightly`.")
    runs: list[NightlyRun] = Field(description="The newest first.")
