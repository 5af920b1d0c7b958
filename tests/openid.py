"""An OpenID provider on loopback that a test can make lie or fail, as a real one will not.

Authlib's server checks the client, its redirect URI, the code and PKCE.
"""

import secrets
import time
from dataclasses import dataclass

import pytest
import requests
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2 import rfc6749
from authlib.oauth2.rfc7636 import CodeChallenge
from flask import Flask, g, json, request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from tests.browsing import serving
from tests.visitor import Page

DISCOVERY = "/.well-known/openid-configuration"
SIGN_IN_PAGE = (
    '<link rel="icon" href="data:,"><form method="post"><input name="sub"><button>Sign in</button></form>'
)


@dataclass
class Client(rfc6749.ClientMixin):
    id: str
    secret: str
    redirect_uri: str
    auth_method: str

    def get_client_id(self):
        return self.id

    def get_allowed_scope(self, scope):
        return scope

    def check_redirect_uri(self, redirect_uri):
        return redirect_uri == self.redirect_uri

    def check_client_secret(self, client_secret):
        return client_secret == self.secret

    def check_endpoint_auth_method(self, method, endpoint):
        return method == self.auth_method

    def check_response_type(self, response_type):
        return response_type == "code"

    def check_grant_type(self, grant_type):
        return grant_type == "authorization_code"


class Code(rfc6749.AuthorizationCodeMixin):
    def __init__(self, code, subject, asked):
        self.code, self.subject, self.asked = code, subject, asked
        self.code_challenge = asked["code_challenge"]
        self.code_challenge_method = asked["code_challenge_method"]

    def get_redirect_uri(self):
        return self.asked["redirect_uri"]

    def get_scope(self):
        return self.asked["scope"]


class CodeGrant(rfc6749.AuthorizationCodeGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = ("client_secret_basic", "client_secret_post", "none")

    def save_authorization_code(self, code, request):
        self.server.codes[code] = Code(code, request.user, dict(request.payload.data))

    def query_authorization_code(self, code, client):
        return self.server.codes.get(code)

    def delete_authorization_code(self, authorization_code):
        g.code = self.server.codes.pop(authorization_code.code)

    def authenticate_user(self, authorization_code):
        return authorization_code.subject


class OpenIDProvider:
    def __init__(self):
        self.app, self.key = Flask(__name__), RSAKey.generate_key(auto_kid=True)
        self.clients, self.people, self.subjects_by_token = {}, {}, {}
        self.server = AuthorizationServer(self.app, self.clients.get, lambda *_: None)
        self.server.codes = {}
        self.server.register_grant(CodeGrant, [CodeChallenge()])
        self.app.get(DISCOVERY)(self._metadata)
        self.app.get("/jwks")(self._keys)
        self.app.route("/authorize", methods=["GET", "POST"])(self._authorize)
        self.app.post("/token")(self._token)
        self.app.get("/userinfo")(self._userinfo)
        self.app.before_request(lambda: ("Down for maintenance", 503) if self.is_down else None)
        self.app.after_request(self._add_fields)
        self.reset()

    def reset(self):
        self.is_down = False
        #: By path, fields to add to its JSON.
        self.additions = {}

    def register(self, site="http://localhost", auth_method="client_secret_basic"):
        """The settings for an app at this address."""
        client = Client(
            secrets.token_hex(8), secrets.token_hex(16), f"{site}/login/sso/callback", auth_method
        )
        self.clients[client.id] = client
        secret = None if auth_method == "none" else client.secret
        return {"oidc_issuer": self.url, "oidc_client_id": client.id, "oidc_client_secret": secret}

    def approve(self, url, subject, **claims):
        """Sign in at the provider's page, or with no subject cancel. Returns where the visitor is sent."""
        assert url.startswith(f"{self.url}/"), url
        self.people[subject] = claims
        response = requests.post(url, data={"sub": subject}, allow_redirects=False)
        assert response.is_redirect, response.text
        return response.headers["Location"]

    def _metadata(self):
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
        paths |= {"userinfo_endpoint": "userinfo", "jwks_uri": "jwks"}
        return {"issuer": self.url} | {name: f"{self.url}/{path}" for name, path in paths.items()}

    def _keys(self):
        return KeySet([self.key]).as_dict(private=False)

    def _authorize(self):
        grant = self.server.get_consent_grant()
        if request.method == "GET":
            return SIGN_IN_PAGE
        return self.server.create_authorization_response(grant=grant, grant_user=request.form.get("sub"))

    def _token(self):
        response = self.server.create_token_response()
        if response.status_code != 200:
            return response
        now, subject, asked = int(time.time()), g.code.subject, g.code.asked
        self.subjects_by_token[response.json["access_token"]] = subject
        claims = {"iss": self.url, "sub": subject, "aud": asked["client_id"], "nonce": asked["nonce"]}
        claims |= {"iat": now, "exp": now + 300, "auth_time": now} | self.people.get(subject, {})
        return response.json | {
            "id_token": jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, self.key)
        }

    def _userinfo(self):
        subject = self.subjects_by_token[request.authorization.token]
        return {"sub": subject} | self.people.get(subject, {})

    def _add_fields(self, response):
        if response.is_json and (added := self.additions.get(request.path)):
            response.data = json.dumps(response.json | added)
        return response


@pytest.fixture(scope="module")
def _openid_provider():
    provider = OpenIDProvider()
    with serving(provider.app) as server:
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
