"""Makes API tokens as users do."""

from tests.visitor import PASSWORD, Page


def new_token(visitor, reach="all", *, label="Editor", stores_chats=False):
    """Returns the secret. `reach` is "all", "none" or a project's id."""
    fields = {"label": label, "reach": reach, "stores_chats": int(stores_chats), "password": PASSWORD}
    response = visitor.post("/account/tokens", data=fields, follow_redirects=True)
    assert response.status_code == 200, response.text
    return Page(visitor, response).html.select_one("#new-token")["value"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
