"""What the routes that read have in common: a transaction, the filters, and paging as JSON or CSV."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

import pyarrow as pa
from fastapi import Depends, HTTPException, Query, Request, Response
from pydantic import AfterValidator

from hearthcast.schemas.decks import CLASSES, class_named
from hearthcast.stream.encoding.text import csv_text
from hearthcast.stream.service import Service
from hearthcast.stream.store.database import INCLUDED, Sql

MAX_LIMIT = 100_000

CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
"""For a route's `responses`."""


async def _service(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]


Running = Annotated[Service, Depends(_service)]


def _reading(service: Running) -> Iterator[Sql]:
    with service.store.database.transaction() as sql:
        yield sql


Reading = Annotated[Sql, Depends(_reading, scope="function")]
Run = Annotated[str | None, AfterValidator(lambda run: run or None), Query(description="Only this run.")]


@dataclass
class Where:
    """Conditions, with the values that they name. Users' text is only ever a value."""

    sql: str
    values: dict[str, Any]


@dataclass
class _Filters:
    run: Run = None
    bot: Annotated[str | None, Query(description="Only decks in the hands of this bot.")] = None
    hero_class: Annotated[str | None, Query(alias="class", description="Only decks of this class.")] = None
    since: Annotated[date | None, Query(description="The first day, in UTC.")] = None
    until: Annotated[date | None, Query(description="The last day, in UTC.")] = None

    def __post_init__(self) -> None:
        if self.hero_class:
            self.hero_class = class_named(self.hero_class)
            if self.hero_class is None:
                raise HTTPException(422, f"class must be one of {', '.join(CLASSES)}")

    def where(self, **conditions: str | None) -> Where:
        """For a table with the columns `run`, `bot`, `class` and `day`, unless `conditions` says otherwise."""
        usual = {
            "run": "run = $run",
            "bot": "bot = $bot",
            "hero_class": "class = $hero_class",
            "since": "day >= $since",
            "until": "day <= $until",
        }
        used = {name: text for name, text in (usual | conditions).items() if text and getattr(self, name)}
        return Where(" AND ".join([INCLUDED, *used.values()]), {name: getattr(self, name) for name in used})


Filters = Annotated[_Filters, Depends()]
MinGames = Annotated[int, Query(ge=0, le=2**53, description="Leave out what has fewer games.")]


def wants_csv(request: Request, format: str | None) -> bool:
    return format == "csv" if format else "text/csv" in request.headers.get("accept", "")


@dataclass
class _Paging:
    request: Request
    limit: Annotated[
        int | None, Query(ge=1, le=MAX_LIMIT, description="By default 100 as JSON, and the most as CSV.")
    ] = None
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0
    format: Annotated[Literal["json", "csv"] | None, Query(description="Or send `Accept: text/csv`.")] = None

    @property
    def as_csv(self) -> bool:
        return wants_csv(self.request, self.format)

    @property
    def size(self) -> int:
        return self.limit or (MAX_LIMIT if self.as_csv else 100)

    @property
    def sql(self) -> str:
        """One row more than a page, to tell whether there is another."""
        return f"LIMIT {self.size + 1} OFFSET {self.offset}"

    def of_all(self, rows: pa.Table, completed: Callable[[pa.Table], pa.Table] = lambda page: page) -> Any:
        """`completed` adds what is costly, to the page alone."""
        return self.of(completed(rows.slice(self.offset, self.size + 1)), len(rows))

    def of(self, rows: pa.Table, total: int | None = None) -> Any:
        """The answer, from the rows that `sql` picks."""
        next_offset = self.offset + self.size if len(rows) > self.size else None
        rows = rows.slice(0, self.size)
        if not self.as_csv:
            return {"items": rows.to_pylist(), "total": total, "next_offset": next_offset}
        following = f'<{self.request.url.include_query_params(offset=next_offset)}>; rel="next"'
        return Response(csv_text(rows), media_type="text/csv", headers={"Link": following} if next_offset else None)


Paging = Annotated[_Paging, Depends()]
