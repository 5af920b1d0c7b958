"""Web addresses: which are usable, whether one stands in a text, and which IP addresses are public."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

ADDRESS_CHARACTERS = 2000

_PARTS = re.compile(r"(https?://)([^/?#]+)([^#]*)(?:#.*)?", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(rb"[\w.:-]+")
# Brackets belong to an address only in pairs, and a second address only as a value or a path.
# The group is atomic because `*+` misreads this in Python 3.11.2, which Debian 12 has.
_LONGEST_READING = re.compile(
    r"""(?>(?:(?!(?<![=/])https?://)[^\s<>"`|()\[\]]|\([^\s()]*\)|\[[^\s\[\]]*\])*)""", re.IGNORECASE
)
# What may follow an address: punctuation, Markdown's marks, and Chinese, which leaves no space.
_MAY_END = re.compile(r"(?=(?:[.,:;!?'*_~\\]|\[\d+\]){0,8}(?:[^\x00-\x7f]|$))")

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
#: What some versions of `ipaddress` call global: protocol assignments, 6to4, examples, and Azure's host.
_NOT_PUBLIC = [
    ip_network(network)
    for network in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16", "2001::/23", "2002::/16", "3fff::/20")
]


def is_usable(url: str) -> bool:
    """Whether it may be fetched or linked: HTTP or HTTPS, with a host, and with no name or password."""
    import httpx2

    if len(url) > ADDRESS_CHARACTERS or not _PARTS.fullmatch(url):
        return False
    try:
        parsed = httpx2.URL(url)
        return (
            bool(_HOST.fullmatch(parsed.raw_host)) and not parsed.userinfo and 0 < (parsed.port or 1) <= 65535
        )
    except (httpx2.InvalidURL, UnicodeError):
        return False


def ascii_host(url: str) -> str:
    """Of a usable address. Spelled so, it cannot imitate another."""
    import httpx2

    return httpx2.URL(url).raw_host.decode()


def host_of(url: str) -> str:
    """As it is written, with any port."""
    parts = _PARTS.fullmatch(url)
    return parts[2] if parts else ""


def comparable(url: str) -> str:
    """The same for spellings of one address that differ in case of host, escapes, fragment or a lone `/`."""
    parts = _PARTS.fullmatch(url)
    if not parts:
        return url
    return f"{parts[1]}{parts[2]}/".lower() + unquote(parts[3]).removeprefix("/")


def as_written_in(text: str, url: str, *, scheme_optional: bool = False) -> str | None:
    """The text's own spelling of the address, if all of it stands there.

    That spelling is the one to fetch, because a model could hide a message in its choice among spellings.
    """
    wanted, host = comparable(url), re.escape(host_of(url))
    scheme = wanted[: wanted.index("//") + 2]
    without_scheme = r"|(?<![a-z0-9@./:=_-])" if scheme_optional and re.search("[.:]", host) else ""
    for start in re.finditer(rf"({scheme}{without_scheme})(?={host})", text, re.IGNORECASE):
        reading = _LONGEST_READING.match(text, start.end(), start.end() + ADDRESS_CHARACTERS)
        longest = scheme + (reading[0] if reading else "")
        if comparable(longest).startswith(wanted.removesuffix("/")):
            for end in _MAY_END.finditer(longest):
                if comparable(address := longest[: end.start()]) == wanted:
                    return address
    return None


def is_public(address: str) -> bool:
    """An IPv6 address that stands for an IPv4 one is judged as that."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.ipv4_mapped or ip in _NAT64:
            ip = IPv4Address(ip.packed[-4:])
        elif ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC)
