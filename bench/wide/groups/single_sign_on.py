"""Joining, signing in and linking through an OpenID provider."""

from accounts import links
from bench.wide.visit import soup
from tests.visitor import PASSWORD


def run(visit):
    for number in range(2):
        _join(visit, f"joiner{number}")
        member = visit.newcomer(name := f"member{number}")
        _come_back(member, member.submit("link an account", "/account/sso", password=PASSWORD), name)
        _come_back(member, member.read("confirm", "/account/sso/confirm", samples=1), name)
        browser = visit.in_new_browser()
        _come_back(browser, browser.read("sign in", "/login/sso", samples=1), name)
        browser.get("/account")
        member.submit("unlink", "/account/sso/delete", password=PASSWORD)


def _join(visit, name):
    guest = visit.in_new_browser()
    with visit.server.installation():
        invitation = links.invitation_token()
    # Their name at the provider is taken here.
    _come_back(guest, guest.submit("accept an invitation", f"/invite/{invitation}/sso"), name, "ada")
    guest.read("choose a name: the form", "/login/sso/name", samples=1)
    guest.submit("choose a name", "/login/sso/name", username=name)
    guest.get("/account")


def _come_back(browser, leaving, subject, name=None):
    if not (url := leaving.headers.get("Location")):
        url = soup(leaving).select_one("meta[http-equiv=refresh]")["content"].partition("url=")[2]
    callback = browser.services.openid.approve(url, subject, preferred_username=name or subject)
    browser.read("come back from the provider", callback, samples=1)
