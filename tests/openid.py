"""A real OpenID provider on loopback (oidc-provider-mock), and a visitor's trip there and back."""

import warnings
from operator import attrgetter
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from flask import json, request

from tests.browsing import serving
from tests.visitor import Page


class OpenIDProvider:
    """It knows one client, and checks its secret, its redirect URI, the nonce and PKCE."""

    def __init__(self):
        with warnings.catch_warnings():
            # It uses parts of Authlib that the app does not.
            warnings.simplefilter("ignore")
            import oidc_provider_mock

        self.app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        self.app.before_request(self._check_request)
        self.app.after_request(self._change_response)
        self.http = requests.Session()
        self.http.trust_env = False
        self._challenges = {}
        self.reset()

    def reset(self):
        self.is_down = False
        #: By path, fields to add to its JSON.
        self.additions = {}

    def register(self, site="http://localhost", **details):
        """The settings for an app at this address."""
        details["redirect_uris"] = [f"{site}/login/sso/callback"]
        client = self.http.post(f"{self.url}/oauth2/clients", json=details).json()
        return {
            "oidc_issuer": self.url,
            "oidc_client_id": client["client_id"],
            "oidc_client_secret": client["client_secret"],
        }

    def knows(self, subject, **claims):
        self.http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def approve(self, url, subject, **claims):
        """Sign in at the provider's page. Returns where it sends the visitor back to."""
        self.knows(subject, **claims)
        return self.answer(url, sub=subject)

    def answer(self, url, **fields):
        assert url.startswith(f"{self.url}/"), url
        response = self.http.post(url, data=fields, allow_redirects=False)
        assert response.status_code == 302, response.text[-1500:]
        return response.headers["Location"]

    def _check_request(self):
        """oidc-provider-mock ignores PKCE."""
        if self.is_down:
            return "Down for maintenance", 503
        if request.path == "/oauth2/token":
            challenge = create_s256_code_challenge(request.form["code_verifier"])
            if self._challenges.get(request.form.get("code")) != ("S256", challenge):
                return {"error": "invalid_grant"}, 400
        return None

    def _change_response(self, response):
        if request.path == "/oauth2/authorize" and response.location:
            sent_back = dict(parse_qsl(urlsplit(response.location).query))
            challenge = request.args["code_challenge_method"], request.args["code_challenge"]
            self._challenges[sent_back.get("code")] = challenge
        if response.is_json and (added := self.additions.get(request.path)):
            response.data = json.dumps(response.json | added)
        return response


@pytest.fixture(scope="session")
def _openid_provider():
    provider = OpenIDProvider()
    with pytest.MonkeyPatch.context() as patch, serving(provider.app) as server:
        # Its last release for Python 3.11 reads these where Authlib's server side used to keep them.
        for name in ("data", "redirect_uri"):
            moved = property(attrgetter(f"payload.{name}"))
            patch.setattr(FlaskOAuth2Request, name, moved, raising=False)
        provider.url = server.url
        yield provider


@pytest.fixture
def openid(_openid_provider):
    _openid_provider.reset()
    return _openid_provider


def destination(visitor, response):
    """Where a response leads: by a redirect, or by the page that follows a form."""
    if response.location:
        return response.location
    return Page(visitor, response).html.select_one("meta[http-equiv=refresh]")["content"].partition("url=")[2]
