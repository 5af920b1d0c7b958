"""How a provider is set up, whether by the environment or by an admin."""

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from config import Settings

#: The protocols, which are also the names of the environment's two providers.
GEMINI, OPENAI = "gemini", "openai"
GOOGLE = "https://generativelanguage.googleapis.com"


@dataclass(frozen=True, slots=True)
class ProviderConfig:
    name: str
    protocol: str
    url: str
    key: str | None = field(repr=False)
    #: How much its models can read, where an OpenAI-compatible server does not say.
    context_tokens: int
    #: The names of the models that may be used. With none, all may.
    offered: tuple[str, ...] = ()
    #: The model that an admin chose to write titles.
    title_model: str | None = None
    from_environment: bool = False
    #: It has a stored key, which this signing key cannot decrypt.
    key_unreadable: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2].lower()

    @property
    def recipient(self) -> str:
        """Its name and address, so that the same name at another address inherits nothing."""
        if self.name == GEMINI and (self.from_environment or self.url == GOOGLE):
            return GEMINI
        # One gateway may lead to several services.
        path = "" if self.from_environment else urlsplit(self.url).path.removesuffix("/v1")
        return f"{self.name}:{self.host}{path}"


class Preset(NamedTuple):
    label: str
    url: str
    protocol: str = OPENAI


#: By the name that the provider gets. Qwen and Kimi issue separate keys inside and outside China.
PRESETS = {
    GEMINI: Preset("Gemini", GOOGLE, GEMINI),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com/v1"),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1"),
    "ollama": Preset("Ollama", "http://localhost:11434/v1"),
    "qwen": Preset("Qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
    "qwen-cn": Preset("Qwen 中国", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
    "kimi": Preset("Kimi", "https://api.moonshot.ai/v1"),
    "kimi-cn": Preset("Kimi 中国", "https://api.moonshot.cn/v1"),
}


def from_environment(settings: Settings) -> list[ProviderConfig]:
    candidates = [
        (GEMINI, settings.gemini_api_key and (settings.gemini_base_url or GOOGLE), settings.gemini_api_key),
        (OPENAI, settings.openai_base_url, settings.openai_api_key),
    ]
    return [
        ProviderConfig(
            name=name,
            protocol=name,
            url=str(url),
            key=key.get_secret_value() if key else None,
            context_tokens=settings.openai_context_tokens,
            from_environment=True,
        )
        for name, url, key in candidates
        if url
    ]
