"""Only a browser enforces the content security policy, under which a form cannot redirect to another site."""

from playwright.sync_api import expect

from tests.browsing import serving
from tests.visitor import PASSWORD


def test_a_form_leads_to_the_provider_and_back(start_app, openid, open_page):
    client = openid.register()
    with serving(start_app(**client)) as site:
        openid.clients[client["oidc_client_id"]].redirect_uri = f"{site.url}/login/sso/callback"
        page = open_page(site)
        page.goto("/account")
        section = page.locator("#single-sign-on")

        section.locator("summary").click()
        section.locator("[name=password]").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.fill("[name=sub]", "a-1")
        page.keyboard.press("Enter")

        expect(section.locator(".badge")).to_have_text("Linked")
