"""The search services: how each is asked, what it answers, and what to do when it refuses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from html import unescape
from http import HTTPStatus
from typing import Any, ClassVar, Literal, NamedTuple
from urllib.parse import urlencode

import nh3
from flask_babel import gettext as _
from pydantic_core import from_json

from providers.base import Cancellation
from web import addresses
from web.errors import TooSlow, Unreachable, WebError

MOST_RESULTS = 8

Recency = Literal["day", "month", "year"]


class SearchResult(NamedTuple):
    url: str
    title: str
    excerpt: str
    date: str


class SearchAnswer(NamedTuple):
    results: list[SearchResult]
    #: What the service worked out itself, such as an amount in another currency.
    direct_answers: tuple[str, ...] = ()


class ServiceRequest(NamedTuple):
    url: str
    headers: dict[str, str]
    #: With it, the request is a POST.
    json: object = None


@dataclass(frozen=True)
class SearchService(ABC):
    label: ClassVar[str]

    def search(self, query: str, recency: Recency | None, cancellation: Cancellation) -> SearchAnswer:
        """Raises `WebError`. Release the database connection first."""
        from web.download import ask_service

        try:
            status, body = ask_service(*self._request(query, recency), cancellation=cancellation)
        except (TooSlow, Unreachable) as error:
            advice = _("%(name)s did not answer. Check that this server can reach it.", name=self.label)
            raise type(error)(advice) from error
        if status != HTTPStatus.OK:
            raise WebError(self._advice(status, body))
        try:
            answer = self._answer(from_json(body))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise WebError(
                _("%(name)s sent something other than search results. Check its address.", name=self.label)
            ) from error
        distinct = {result.url: result for result in answer.results if addresses.is_usable(result.url)}
        return answer._replace(results=list(distinct.values())[:MOST_RESULTS])

    @abstractmethod
    def _request(self, query: str, recency: Recency | None) -> ServiceRequest: ...

    @abstractmethod
    def _answer(self, sent: Any) -> SearchAnswer: ...

    def _advice(self, status: int, body: bytes) -> str:
        """It never repeats the service's own words, which may hold the key."""
        return _("%(name)s answered with error %(status)d. Try again later.", name=self.label, status=status)


@dataclass(frozen=True)
class SearXNG(SearchService):
    label = "SearXNG"
    url: str = field(repr=False)

    def _request(self, query: str, recency: Recency | None) -> ServiceRequest:
        fields = {"q": query, "format": "json"} | ({"time_range": recency} if recency else {})
        base = self.url.partition("?")[0].rstrip("/").removesuffix("/search")
        return ServiceRequest(f"{base}/search?{urlencode(fields)}", {})

    def _answer(self, sent: Any) -> SearchAnswer:
        results = [_result(entry, "content", "publishedDate") for entry in sent["results"]]
        # Older versions send each answer as a string.
        answers = [
            entry.get("answer") if isinstance(entry, dict) else entry for entry in sent.get("answers", ())
        ]
        answers += [box.get("content") for box in sent.get("infoboxes", ())]
        direct = tuple(answer for answer in answers if answer and isinstance(answer, str))
        if not (results or direct) and (failed := sent.get("unresponsive_engines")):
            raise WebError(
                _(
                    "SearXNG found nothing, and these of its engines failed: %(engines)s. "
                    "Try again later, or have an admin enable other engines.",
                    engines=", ".join(f"{name} ({reason})" for name, reason, *_rest in failed)[:300],
                )
            )
        return SearchAnswer(results, direct)

    def _advice(self, status: int, body: bytes) -> str:
        if status == 403:
            return _(
                "SearXNG has JSON turned off. An admin must add json to search.formats in its settings.yml."
            )
        if status == 429:
            return _(
                "SearXNG's limiter refused the search. An admin must set server.limiter to false in its "
                "settings.yml, or add this server to pass_ip in its limiter.toml."
            )
        if status < 500:
            return _("SearXNG answered with error %(status)d. Check FORGETMENOT_SEARXNG_URL.", status=status)
        return super()._advice(status, body)


@dataclass(frozen=True)
class KeyedService(SearchService):
    url: ClassVar[str]
    key: str = field(repr=False)

    def _advice(self, status: int, body: bytes) -> str:
        # Brave refuses a key with the 422 of any wrong field. 432 and 433 are Tavily's own.
        if status in {401, 403} or b"SUBSCRIPTION_TOKEN_INVALID" in body or b"OPTION_NOT_IN_PLAN" in body:
            return _(
                "%(name)s refused the key. An admin must enter a valid search key on /admin.", name=self.label
            )
        if status in {402, 432, 433} or b"QUOTA_LIMITED" in body:
            return _("The %(name)s plan is used up. An admin must raise its limit, or wait.", name=self.label)
        if status == 429:
            return _(
                "%(name)s was asked too often. Wait a moment, and make one search at a time.", name=self.label
            )
        if status in {400, 422}:
            return _("%(name)s did not accept the query. Try a shorter, plainer one.", name=self.label)
        return super()._advice(status, body)


class Brave(KeyedService):
    label = "Brave"
    url = "https://api.search.brave.com/res/v1/web/search"

    def _request(self, query: str, recency: Recency | None) -> ServiceRequest:
        fields = {"q": query, "count": str(MOST_RESULTS), "text_decorations": "false"}
        fields |= {"freshness": f"p{recency[0]}"} if recency else {}
        headers = {"X-Subscription-Token": self.key, "Accept": "application/json"}
        return ServiceRequest(f"{self.url}?{urlencode(fields)}", headers)

    def _answer(self, sent: Any) -> SearchAnswer:
        # With no results, there is no "web".
        found = (
            _result(entry, "description", "page_age") for entry in sent.get("web", {}).get("results", ())
        )
        return SearchAnswer(
            [
                result._replace(
                    title=unescape(result.title), excerpt=unescape(nh3.clean(result.excerpt, set()))
                )
                for result in found
            ]
        )


class Tavily(KeyedService):
    label = "Tavily"
    url = "https://api.tavily.com/search"

    def _request(self, query: str, recency: Recency | None) -> ServiceRequest:
        fields = {"query": query, "max_results": MOST_RESULTS} | ({"time_range": recency} if recency else {})
        return ServiceRequest(self.url, {"Authorization": f"Bearer {self.key}"}, fields)

    def _answer(self, sent: Any) -> SearchAnswer:
        return SearchAnswer([_result(entry, "content", "published_date") for entry in sent["results"]])


KEYED_SERVICES: dict[str, type[KeyedService]] = {"brave": Brave, "tavily": Tavily}


def _result(entry: dict[str, Any], excerpt: str, date: str) -> SearchResult:
    return SearchResult(*(str(entry.get(name) or "") for name in ("url", "title", excerpt, date)))
