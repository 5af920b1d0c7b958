"""All HTTP: one blueprint per resource, and the hooks that every request passes."""

from flask import Flask

from views import (
    account,
    account_links,
    admin,
    api_tokens,
    appearance,
    assets,
    attachments,
    bin,
    chats,
    consent,
    errors,
    forgetting,
    form_errors,
    guards,
    health,
    history_hook,
    long_jobs,
    memory,
    memory_requests,
    previews,
    projects,
    routing,
    saved_prompts,
    search,
    settings,
    share_owner,
    share_reader,
    sidebar,
    sign_ins,
    single_sign_on,
    slow_clients,
    statements,
    suggestions,
    templating,
    transfer,
    turns,
    updates,
    usage,
    versions,
)

RESOURCES = (
    account,
    admin,
    api_tokens,
    appearance,
    assets,
    attachments,
    bin,
    chats,
    consent,
    forgetting,
    health,
    long_jobs,
    memory,
    memory_requests,
    previews,
    projects,
    saved_prompts,
    search,
    settings,
    account_links,
    share_reader,
    share_owner,
    sidebar,
    sign_ins,
    single_sign_on,
    statements,
    suggestions,
    transfer,
    turns,
    updates,
    usage,
    versions,
)


def init_app(app: Flask) -> None:
    app.url_map.converters.update(
        int=routing.IdConverter, chat=routing.ChatIdConverter, project=routing.ChatIdConverter
    )
    # Its context processor would ask the database for the user even on the page that says it is away.
    sign_ins.login_manager.init_app(app, add_context_processor=False)
    templating.init_app(app)
    errors.init_app(app)
    form_errors.init_app(app)
    slow_clients.init_app(app)
    guards.init_app(app)
    # After the guards, so that history is loaded only for someone who is signed in.
    app.before_request(history_hook.load_history)
    for resource in RESOURCES:
        app.register_blueprint(resource.bp)
