"""Every setting, declared and validated once. `docs/settings.md` is generated from this file."""

import os
import re
import secrets
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import platformdirs
from dotenv import dotenv_values
from flask import current_app
from pydantic import AfterValidator, Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from atomic_write import open_atomically
from errors import UserError

MESSAGE_CHARACTERS = 200_000
INSTRUCTION_CHARACTERS = 20_000
ATTACHMENT_BYTES = 20 * 1024 * 1024
BYTES_PER_TOKEN = 4
KEY_FILE = "secret-key"
# People who cannot reach Google or Hugging Face put these in .env, where no library would look.
READ_BY_LIBRARIES = {"ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "HF_ENDPOINT"}
ENV_FILE = Path(".env")
# What Notepad and PowerShell write. A few lines are too little text to choose among every encoding.
ENV_FILE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252")


def _web_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in {"http", "https"} or not parts.hostname or parts.port == 0:
        raise ValueError("should start with http:// or https:// and name a host")
    return address


def _issuer(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme != "https" and parts.hostname not in {"localhost", "127.0.0.1", "::1"}:
        raise ValueError("should start with https://")
    if parts.query or parts.fragment or "/.well-known/" in parts.path:
        raise ValueError("should be the issuer alone, such as https://login.example.com/realms/staff")
    return address.rstrip("/")


def _domains(text: str) -> str:
    entries = filter(None, map(str.strip, text.split(",")))
    if not all(re.fullmatch(r"[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+", entry) for entry in entries):
        raise ValueError("should be domains separated by commas, such as example.com,mail.example.com")
    return text.lower()


def _header_safe(key: SecretStr) -> SecretStr:
    text = key.get_secret_value()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("holds a character that no key has; paste it again")
    return key


def _hosts_and_ports(text: str) -> str:
    for entry in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([1-9][0-9]{0,4})", entry)
        if not match or int(match[1]) > 65535:
            raise ValueError(
                "should be host:port pairs separated by commas, such as wiki.lan:443,10.0.0.5:80"
            )
    return text


def _model_ids(text: str) -> str:
    entries = filter(None, map(str.strip, text.split(",")))
    if ".." in text or not all(re.fullmatch(r"[\w-]+:[\w.:/@+-]{1,160}", entry) for entry in entries):
        raise ValueError("should be provider:model pairs separated by commas, such as openai:llama3.2")
    return text


WebAddress = Annotated[str, AfterValidator(_web_address)]
ApiKey = Annotated[SecretStr, AfterValidator(_header_safe)]
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FORGETMENOT_",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        frozen=True,
    )

    gemini_api_key: ApiKey | None = Field(None, validation_alias="GEMINI_API_KEY")
    """A key from Google AI Studio. With it, Gemini is the default provider."""
    gemini_base_url: WebAddress | None = Field(None, validation_alias="GOOGLE_GEMINI_BASE_URL")
    """A relay to use instead of Google's own address."""
    openai_base_url: WebAddress | None = Field(None, validation_alias="OPENAI_BASE_URL")
    """An OpenAI-compatible server, such as Ollama, llama.cpp, vLLM or DeepSeek."""
    openai_api_key: ApiKey | None = Field(None, validation_alias="OPENAI_API_KEY")
    """That server's key, if it needs one."""
    openai_context_tokens: int = Field(32_000, ge=1000)
    """How much that server's models can read, where the server does not say."""
    model: str | None = Field(None, max_length=150)
    """The default model: `gemini-flash-latest` with a Gemini key, or else the first that the server lists."""
    model_timeout: float = Field(300, gt=0, le=86_400)
    """Seconds that a model may stay silent before its reply fails."""
    titles: bool = True
    """Whether a model is asked, once for each chat, for its title."""
    title_models: Annotated[str, AfterValidator(_model_ids)] | None = None
    """Which model writes titles at a provider, as `provider:model` pairs separated by commas."""
    trial_model: str = "HuggingFaceTB/SmolLM2-360M-Instruct"
    """The SmolLM2 model that answers on this machine while no provider is set."""

    database_url: SecretStr | None = Field(None, validation_alias="DATABASE_URL")
    """For example `mysql+pymysql://user:password@host/name`. The default is SQLite in the data folder."""
    secret_key: SecretStr | None = Field(None, validation_alias="SECRET_KEY")
    """Signs cookies; the same on every node. The default is made once and kept in the data folder."""
    data_dir: Folder = Field(default_factory=lambda: platformdirs.user_data_path("forgetmenot"))
    """Holds the database, key and attachments. The default is the platform's user data folder."""
    attachments_dir: Folder = Field(default_factory=lambda known: known["data_dir"] / "attachments")
    """Shared storage, when there are several nodes. The default is inside the data folder."""
    cache_dir: Folder = Field(default_factory=lambda: platformdirs.user_cache_path("forgetmenot"))
    """Holds local models, ready to run. The default is the platform's user cache folder."""

    history_pairs: int = Field(10, ge=1, le=1000)
    """The window: how many of the newest questions and answers the model always gets."""
    chat_tokens: int = Field(16_000, ge=0, le=1_000_000)
    """The most that "Earlier in this chat" adds to a message, at 4 bytes a token. 0 turns it off."""
    recall_tokens: int = Field(2000, ge=0, le=1_000_000)
    """The most recalled text per message, labels included, at 4 bytes a token. 0 turns recall off."""
    about_tokens: int = Field(1000, ge=0, le=100_000)
    """The most that "About you" adds to a message, at 4 bytes a token. 0 turns it off, as does recall off."""
    embeddings: bool = True
    """Whether recall uses the local embedding model as well as keywords."""

    searxng_url: WebAddress | None = None
    """A SearXNG server for `web_search`. A Brave or Tavily key that is saved on /admin takes its place."""
    web_allow: Annotated[str, AfterValidator(_hosts_and_ports)] | None = None
    """Private `host:port` pairs that `read_page` may fetch, separated by commas."""

    messages_per_minute: int = Field(30, ge=0)
    """Per user. 0 means no limit."""
    messages_per_day: int = Field(0, ge=0)
    """Per user. 0 means no limit."""
    mcp_calls_per_minute: int = Field(120, ge=0)
    """Calls to our own MCP server, per user. 0 means no limit."""
    storage_mb: int = Field(5000, ge=0)
    """Megabytes of chats and attachments per user. 0 means no limit."""
    open_signup: bool = False
    """Whether anyone may create an account, with a password, without an invitation."""

    oidc_issuer: Annotated[WebAddress, AfterValidator(_issuer)] | None = Field(None, max_length=255)
    """The issuer of an OpenID Connect provider. It turns single sign-on on."""
    oidc_client_id: str | None = None
    """This app's client ID at that provider."""
    oidc_client_secret: ApiKey | None = None
    """Its client secret. A public client has none."""
    oidc_name: str | None = Field(None, max_length=40)
    """What pages call the provider, as in "Continue with Okta"."""
    oidc_groups: str | None = None
    """Groups whose members get an account without an invitation, separated by commas."""
    oidc_domains: Annotated[str, AfterValidator(_domains)] | None = None
    """Domains whose verified email addresses get an account without an invitation, separated by commas."""
    oidc_groups_claim: str = "groups"
    """The claim that lists someone's groups. Dots reach into a nested one, as in `realm_access.roles`."""
    oidc_scopes: str | None = None
    """Scopes to ask for beside `openid`. The default is `profile email`, with `groups` if that is of use."""
    oidc_session_hours: int = Field(168, ge=1, le=8760)
    """How long a sign-in by single sign-on lasts before the provider is asked again."""
    passwords: bool = True
    """Whether people may sign in with a password. Turning it off needs single sign-on."""

    proxies: int = Field(0, ge=0, le=10)
    """How many reverse proxies stand in front. `X-Forwarded-*` headers are ignored while this is 0."""
    public_url: WebAddress | None = None
    """The address that people open, for the links that are passed on to them, and for single sign-on."""

    @field_validator("oidc_client_id")
    @classmethod
    def _goes_with_the_issuer(cls, client_id: str | None, known: ValidationInfo) -> str | None:
        if bool(client_id) != bool(known.data.get("oidc_issuer")):
            raise ValueError("and FORGETMENOT_OIDC_ISSUER should be set together")
        return client_id

    @field_validator("passwords")
    @classmethod
    def _leaves_a_way_in(cls, passwords: bool, known: ValidationInfo) -> bool:
        if not passwords and not known.data.get("oidc_issuer"):
            raise ValueError("should stay true until FORGETMENOT_OIDC_ISSUER is set")
        return passwords

    @field_validator("database_url")
    @classmethod
    def _is_supported(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            try:
                parsed = make_url(url.get_secret_value())
            except (ArgumentError, ValueError):
                raise ValueError("should look like mysql+pymysql://user:password@host/name") from None
            if parsed.get_backend_name() not in {"sqlite", "mysql", "mariadb"}:
                raise ValueError("should name a SQLite, MySQL or MariaDB database")
            if parsed.database in {None, "", ":memory:"}:
                raise ValueError("should end with the database's name or file")
        return url

    @property
    def database(self) -> URL:
        if self.database_url is None:
            return URL.create("sqlite", database=str(self.data_dir / "forgetmenot.db"))
        url = make_url(self.database_url.get_secret_value())
        if url.get_backend_name() == "sqlite":
            return url.set(database=str(Path(str(url.database)).absolute()))
        return url.set(drivername="mysql+pymysql").update_query_dict({"charset": "utf8mb4"})

    def make_folders(self) -> None:
        """Create the data and attachments folders, for their owner's eyes only."""
        for folder in (self.data_dir, self.attachments_dir):
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.data_dir.chmod(0o700)
            except OSError as error:
                raise UserError(
                    f"Cannot use the folder {folder}: {error.strerror}. "
                    "Set FORGETMENOT_DATA_DIR and FORGETMENOT_ATTACHMENTS_DIR to folders that you own."
                ) from error

    def signing_key(self) -> str:
        """`SECRET_KEY`, or else the data folder's key, made now if this is the first start."""
        if self.secret_key is not None:
            return self.secret_key.get_secret_value()
        return self.generated_key() or self._generate_key()

    def generated_key(self) -> str:
        """The data folder's key. It is empty if there is none, or if a power cut left its file so."""
        file = self.data_dir / KEY_FILE
        return file.read_text().strip() if file.exists() else ""

    def _generate_key(self) -> str:
        from filelock import FileLock

        # Workers that start together must agree on one key.
        with FileLock(self.data_dir / f"{KEY_FILE}.lock"):
            if not self.generated_key():
                with open_atomically(self.data_dir / KEY_FILE) as pending:
                    pending.file.write(secrets.token_urlsafe(48).encode())
        return self.generated_key()


def variable_for(field: str) -> str:
    """The environment variable behind a field of `Settings`."""
    known = Settings.model_fields.get(field)
    if known is None:
        return field
    return str(known.validation_alias or f"FORGETMENOT_{field.upper()}")


def load_settings(**overrides: Any) -> Settings:
    """Read the environment and `.env`, refusing a wrong value by name without repeating it."""
    try:
        encoding = _encoding_of(ENV_FILE)
        for name, value in dotenv_values(ENV_FILE, encoding=encoding).items():
            if value and name.upper() in READ_BY_LIBRARIES:
                os.environ.setdefault(name, value)
        sources: dict[str, Any] = {"_env_file": ENV_FILE, "_env_file_encoding": encoding}
        return Settings(**sources | overrides)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        name = variable_for(str(first["loc"][0]))
        raise UserError(f"{name} {problem}. Correct it in the environment or in .env.") from None
    except UnicodeDecodeError:
        raise UserError("The .env file is not UTF-8 text. Save it again as UTF-8.") from None


def _encoding_of(file: Path) -> str | None:
    if not file.is_file():
        return "utf-8"
    import chardet

    return chardet.detect(file.read_bytes(), include_encodings=ENV_FILE_ENCODINGS)["encoding"]


def current_settings() -> Settings:
    settings: Settings = current_app.config["SETTINGS"]
    return settings
