"""A private Glewlwyd, the OpenID provider that Debian packages, set up through its own API."""

import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

import requests
from joserfc.jwk import RSAKey

from tests.servers import HOST, Program, need

CLIENT_ID = "forgetmenot"
TOKEN_SECONDS = 300
#: A new database has these for its admin.
ADMIN, PASSWORD = "admin", "password"
CONFIG = """
port = {port}
bind_address = "{host}"
external_url = "{url}"
api_prefix = "api"
login_url = "login.html"
log_mode = "console"
cookie_secure = 0
user_module_path = "{modules}/user"
client_module_path = "{modules}/client"
user_auth_scheme_module_path = "{modules}/scheme"
plugin_module_path = "{modules}/plugin"
database = {{ type = "sqlite3"; path = "glewlwyd.db"; }}
"""


class Glewlwyd(Program):
    def __init__(self, folder):
        super().__init__(folder)
        program = need("glewlwyd")
        self.prefix = Path(program).resolve().parents[1]
        self.url = f"http://{HOST}:{self.port}"
        self.issuer = f"{self.url}/api/oidc"
        self.command = [program, "--config-file=glewlwyd.conf"]

    def start(self):
        config = CONFIG.format(host=HOST, port=self.port, url=self.url, modules=self.prefix / "lib/glewlwyd")
        (self.folder / "glewlwyd.conf").write_text(config)
        schema = (self.prefix / "share/dbconfig-common/data/glewlwyd/install/sqlite3").read_text()
        with closing(sqlite3.connect(self.folder / "glewlwyd.db")) as database:
            database.executescript(f"BEGIN; {schema} COMMIT;")
        super().start()
        self._admin = self._session_of(ADMIN)
        self._give_users_groups()
        self._turn_on_openid()

    def register(self, site="http://localhost"):
        """The settings for an app at this address."""
        secret = secrets.token_hex(16)
        client = {
            "client_id": CLIENT_ID,
            "confidential": True,
            "client_secret": secret,
            "token_endpoint_auth_method": ["client_secret_basic"],
            "authorization_type": ["code"],
            "redirect_uri": [f"{site}/login/sso/callback"],
            "scope": [],
        }
        self._admin("POST", "client/", client)
        return {"oidc_issuer": self.issuer, "oidc_client_id": CLIENT_ID, "oidc_client_secret": secret}

    def add_user(self, name, groups):
        user = {"username": name, "name": name, "password": PASSWORD, "scope": ["openid"], "groups": groups}
        self._admin("POST", "user/", user)

    def approve(self, url, name):
        """Make the calls that its sign-in page makes. Returns where the visitor is sent."""
        assert url.startswith(f"{self.issuer}/"), url
        call = self._session_of(name)
        call("PUT", f"auth/grant/{CLIENT_ID}", {"scope": "openid"})
        return call("GET", f"{url.removeprefix(f'{self.url}/api/')}&g_continue").headers["Location"]

    def _session_of(self, name):
        """A function that calls the API as this user."""
        cookies = {}

        def call(method, path, body=None):
            url = f"{self.url}/api/{path}"
            response = requests.request(method, url, json=body, cookies=cookies, allow_redirects=False)
            assert response.ok, f"{path}: {response.status_code} {response.text}\n{self.output}"
            return response

        cookies.update(call("POST", "auth/", {"username": name, "password": PASSWORD}).cookies)
        return call

    def _give_users_groups(self):
        users = self._admin("GET", "mod/user/database").json()
        users["parameters"]["data-format"]["groups"] = {"multiple": True, "read": True, "write": True}
        self._admin("PUT", "mod/user/database", users)
        self._admin("PUT", "mod/user/database/reset")

    def _turn_on_openid(self):
        key = RSAKey.generate_key()
        parameters = {
            "iss": self.issuer,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": key.as_pem(private=True).decode(),
            "cert": key.as_pem(private=False).decode(),
            "jwks-show": True,
            "access-token-duration": TOKEN_SECONDS,
            "auth-type-code-enabled": True,
            "pkce-allowed": True,
            "pkce-required": True,
            "name-claim": "mandatory",
            "claims": [{"name": "groups", "user-property": "groups", "type": "string", "mandatory": True}],
        }
        self._admin("POST", "mod/plugin/", {"module": "oidc", "name": "oidc", "parameters": parameters})
