"""Ways in with a password, two-step verification, devices and tokens."""

import re

from pyotp import TOTP

from accounts import find_user, links
from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW, soup
from models import ApiToken, SignIn
from tests.visitor import PASSWORD


def run(visit):
    # It lists the tokens, and the projects that a new one may reach.
    visit.read("/account", "/account", LINEAR)
    for number in range(FEW):
        visit.submit("make a token", "/account/tokens", label=f"Script {number}", password=PASSWORD)
        visit.submit("revoke it", f"/account/tokens/{visit.ids(ApiToken)[0]}/delete")
    for number in range(2):
        _use_links(visit, f"invited{number}")
        _use_two_steps(visit, f"careful{number}")


def _fill_in(guest, job, path, **form):
    guest.read(f"{job}: the form", path, samples=1)
    return guest.submit(job, path, **form)


def _use_links(visit, name):
    guest = visit.in_new_browser()
    with visit.server.installation():
        invitation = links.invitation_token()
    _fill_in(guest, "accept an invitation", f"/invite/{invitation}", username=name, password=PASSWORD)
    guest.submit("change the password", "/account/password", current=PASSWORD, password=f"{PASSWORD} staple")
    guest.submit("sign out", "/logout")
    with visit.server.installation():
        reset = links.reset_token(find_user(name))
    _fill_in(guest, "reset the password", f"/reset/{reset}", password=PASSWORD)
    with visit.server.installation():
        sign_in = links.sign_in_token(find_user(name))
    _fill_in(visit.in_new_browser(), "sign in by a link", f"/login/link/{sign_in}")
    guest.submit("sign a device out", f"/account/devices/{visit.ids(SignIn)[0]}/delete")
    _fill_in(visit.in_new_browser(), "sign in", "/login", username=name, password=PASSWORD)
    guest.submit("sign the others out", "/account/devices/delete")


def _use_two_steps(visit, name):
    guest, phone = visit.in_new_browser(), visit.in_new_browser()
    _fill_in(guest, "sign up", "/signup", username=name, password=PASSWORD)
    guest.submit("begin two-step verification", "/account/two-step/start", password=PASSWORD)
    shown = soup(guest.read("its QR code", "/account/two-step", samples=1))
    key = re.sub(r"\s", "", shown.select_one("#key").text)
    guest.submit("turn it on", "/account/two-step", code=TOTP(key).now())
    guest.submit("renew the recovery codes", "/account/two-step/recovery-codes", password=PASSWORD)
    shown = soup(guest.read("show them", "/account/two-step/recovery-codes", samples=1))
    phone.post("/login", username=name, password=PASSWORD)
    _fill_in(phone, "enter a code", "/login/code", code=shown.select_one("#recovery-codes").text.split()[0])
    phone.submit("turn it off", "/account/two-step/delete", password=PASSWORD)
