import pytest

from accounts import passwords
from accounts.common_passwords import is_common
from models import User
from tests.accounts.steps import admin_page, change_all, make_link, try_password
from tests.visitor import PASSWORD, Visitor

ENGLISH = ["password", "P@ssw0rd", "12345678", "1qaz2wsx", "iloveyou1", "Summer2024", "admin@123", "ab" * 16]
CHINESE = ["woaini1314", "5201314520", "qq123456", "wang123456", "wodemima", "88888888", "我爱你一生一世啊"]


@pytest.mark.parametrize("password", [*ENGLISH, *CHINESE, "forgetmenot1", "Zhangwei1990"])
def test_what_a_guesser_tries_early_is_common(password):
    assert is_common(password, "zhangwei")


@pytest.mark.parametrize(
    "password", ["kx7vq2mz", "tulip ferry onion", "窗外的猫在数星星", "a\udcffq7#vz9k", "kx7vq2mz11990\n"]
)
def test_eight_random_characters_or_a_few_words_are_not(password):
    assert not is_common(password, "zhangwei")


def test_a_common_password_is_refused_wherever_one_is_set_and_an_old_one_still_signs_in(app, ada, bo, cli):
    invitation = make_link(ada.open("/admin"), "Invite someone")
    reset = make_link(admin_page(ada, bo), "Make a password-reset link")
    fields = {"username": "cy", "current": PASSWORD, "password": "password123"}

    for visitor, url in [(ada, "/account/password"), (Visitor(app), invitation), (Visitor(app), reset)]:
        assert "too common" in visitor.post(url, data=fields).text
        assert visitor.post(url, data=fields | {"password": "tulip ferry onion"}).status_code == 303
    added = cli("user", "add", "di", "--password-stdin", input="password123")
    assert (added.exit_code, "too common" in added.output) == (1, True)

    change_all(app, User, password_hash=passwords.hasher.hash("password123"))
    assert try_password(Visitor(app), "bo", "password123").status_code == 303
