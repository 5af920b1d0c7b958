"""How a search or the reading of a page fails."""


class WebError(Exception):
    """The message says what happened and what can be done about it."""


class NotAllowed(WebError):
    pass


class PrivateAddress(NotAllowed):
    pass


class Unreachable(WebError):
    pass


class TooSlow(WebError):
    pass


class NoText(WebError):
    pass
