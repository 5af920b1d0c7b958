"""Tries a provider with one short message, and says what to fix."""

import time
from contextlib import closing

from flask_babel import gettext as _

from errors import UserError
from providers.base import Cancellation, Fault, Message, Model, Provider, ProviderError, Request
from providers.configuration import GEMINI, OPENAI, ProviderConfig
from providers.protocols import connect

KEY_SETTINGS = {GEMINI: "GEMINI_API_KEY", OPENAI: "OPENAI_API_KEY"}
ADDRESS_SETTINGS = {GEMINI: "GOOGLE_GEMINI_BASE_URL", OPENAI: "OPENAI_BASE_URL"}


def try_out(config: ProviderConfig, model_name: str, silence_seconds: float) -> str:
    """Returns how it went, or raises `UserError`. With no model's name, the first listed is asked."""
    with closing(connect(config, silence_seconds)) as provider:
        try:
            model_name = model_name or _first_listed(provider).name
            seconds = _greet(provider, model_name)
        except ProviderError as error:
            raise UserError(f"{model_name or config.name}: {_advice(config, error)}") from error
    return _("%(model)s answered in %(seconds).1f s", model=model_name, seconds=seconds)


def _first_listed(provider: Provider) -> Model:
    listed = provider.list_models()
    if not listed:
        raise ProviderError(Fault.MODEL_GONE)
    return listed[0]


def _greet(provider: Provider, model_name: str) -> float:
    """Only a real request shows a used-up quota or a model that is listed but retired."""
    request = Request(model_name, "Answer in one word.", (Message.of("user", "Say hello."),))
    began = time.monotonic()
    for _event in provider.stream(request, Cancellation()):
        pass
    return time.monotonic() - began


def _advice(config: ProviderConfig, error: ProviderError) -> str:
    if config.from_environment:
        key, address, model = KEY_SETTINGS[config.name], ADDRESS_SETTINGS[config.name], "FORGETMENOT_MODEL"
    else:
        key, address, model = _("its API key"), _("its address"), _("the models that it offers")
    advice = {
        Fault.BAD_KEY: _("the key was refused. Correct %(key)s.", key=key),
        Fault.KEY_UNREADABLE: _("its key was saved under another SECRET_KEY. Enter the key again."),
        Fault.REGION: _(
            "it is not offered in this region. Set %(address)s to a relay, or use another service.",
            address=address,
        ),
        Fault.MODEL_GONE: _(
            "the service has no such model. Check %(model)s and %(address)s.", model=model, address=address
        ),
        Fault.MINUTE_QUOTA: _("the key has reached its limit per minute. Check again in a minute."),
        Fault.DAILY_QUOTA: _(
            "today's quota is used up. Wait, pay for more, or change %(model)s.", model=model
        ),
        Fault.NO_QUOTA: _(
            "the plan behind %(key)s does not include it. Pay for it, or change %(model)s.",
            key=key,
            model=model,
        ),
        Fault.NO_CREDIT: _("the account behind %(key)s has no credit. Top it up.", key=key),
        Fault.OVERLOADED: _("it is overloaded. Check again later."),
        Fault.UNREACHABLE: _(
            "it cannot be reached. Check the network, HTTPS_PROXY and %(address)s.", address=address
        ),
        Fault.TIMEOUT: _(
            "it did not answer in time. Check %(address)s and FORGETMENOT_MODEL_TIMEOUT.", address=address
        ),
        Fault.GARBLED: _(
            "that address is not a model service of this kind. Check %(address)s. An "
            "OpenAI-compatible one usually ends in /v1.",
            address=address,
        ),
    }.get(error.fault) or _(
        "it gave no usable answer (%(fault)s). Check %(address)s and %(model)s.",
        fault=error.fault,
        address=address,
        model=model,
    )
    if error.fault is Fault.REJECTED and error.detail:
        return advice + " " + _("It said: %(detail)s", detail=error.detail)
    return advice
