"""Tells the passwords that a guesser would try early, by zxcvbn's lists and patterns."""

from threading import Lock

from background import off_loop

#: What zxcvbn estimates for eight characters in which it finds no pattern.
FEWEST_GUESSES = 10**8
#: No common password is longer, and zxcvbn can take half a second over one that is.
LONGEST_CHECKED = 32
#: zxcvbn's lists come mostly from English-speaking sites. It also finds these within a password.
OTHER_WORDS = (
    *("woaini", "aini", "woai", "nihao", "mima", "wode", "520", "521", "1314", "我爱你", "一生一世", "密码"),
    *("forgetmenot", "forget-me-not", "wuwangwo", "勿忘我"),
)

# zxcvbn keeps each call's extra words in a global.
_one_at_a_time = Lock()


def is_common(password: str, name: str) -> bool:
    """Whether it is a well-known password, a simple pattern, or little more than the account's `name`."""
    if len(password) > LONGEST_CHECKED:
        return False
    with _one_at_a_time:
        # Its lists take 15 MB, which a worker that never sets a password can spare.
        from zxcvbn import zxcvbn

        # Its pattern for dates takes in a line break, which it then fails to read as a number.
        estimate = off_loop(zxcvbn, password.replace("\n", " "), [name, *name.split(), *OTHER_WORDS])
    return bool(estimate["guesses"] < FEWEST_GUESSES)
