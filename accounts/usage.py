"""Usage by day, provider, model and user. Only one period is read, however long the records go back."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Select, func, select

from database import db, now
from models import Usage, User

DAYS = 30


@dataclass(slots=True)
class Totals:
    messages: int = 0
    failures: int = 0
    tokens_in: int = 0
    tokens_out: int = 0

    @property
    def tokens(self) -> int:
        return self.tokens_in + self.tokens_out

    def add(self, messages: int, failures: int, tokens_in: int, tokens_out: int) -> None:
        # MySQL returns sums as decimals.
        self.messages += int(messages)
        self.failures += int(failures)
        self.tokens_in += int(tokens_in)
        self.tokens_out += int(tokens_out)


@dataclass(frozen=True, slots=True)
class Period:
    """`DAYS` days in UTC."""

    last: date

    @classmethod
    def ending(cls, wanted: date | None) -> "Period":
        today = now().date()
        return cls(wanted if wanted and date(2000, 1, 1) < wanted < today else today)

    @property
    def first(self) -> date:
        return self.last - timedelta(DAYS - 1)

    @property
    def earlier(self) -> date:
        return self.last - timedelta(DAYS)

    @property
    def later(self) -> date | None:
        return self.last + timedelta(DAYS) if self.last < now().date() else None


@dataclass(frozen=True, slots=True)
class UsageReport:
    period: Period
    #: Every day of the period, oldest first.
    days: dict[date, Totals]
    providers: dict[str, Totals]
    models: dict[str, Totals]
    total: Totals


def report(period: Period, user: User | None = None) -> UsageReport:
    """One user's usage, or without one everybody's."""
    sums = _sums(period, Usage.day, Usage.provider, Usage.model).order_by(Usage.model)
    if user:
        sums = sums.where(Usage.user_id == user.id)
    days = {period.first + timedelta(offset): Totals() for offset in range(DAYS)}
    providers, models, total = defaultdict[str, Totals](Totals), defaultdict[str, Totals](Totals), Totals()
    for day, provider, model, *amounts in db.session.execute(sums):
        for spent in (days[day], providers[provider], models[model], total):
            spent.add(*amounts)
    return UsageReport(period, days, dict(sorted(providers.items())), dict(models), total)


def by_user(period: Period, users: Iterable[User]) -> dict[int, Totals]:
    """Each of these users' totals, by their id."""
    totals = {user.id: Totals() for user in users}
    for user_id, *amounts in db.session.execute(
        _sums(period, Usage.user_id).where(Usage.user_id.in_(totals))
    ):
        totals[user_id].add(*amounts)
    return totals


def _sums(period: Period, *groups: Any) -> Select[*tuple[Any, ...]]:
    amounts = map(func.sum, (Usage.messages, Usage.failures, Usage.tokens_in, Usage.tokens_out))
    return select(*groups, *amounts).where(Usage.day.between(period.first, period.last)).group_by(*groups)
