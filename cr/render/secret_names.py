"""Which kind of secret a name such as DB_PASSWORD_READONLY or stripeKey stands for."""

import re
from functools import lru_cache

from cr.render.secret_values import PASSWORD

# The name is of something about a secret, and not of the secret.
_ABOUT = "id|ids|name|path|file|dir|url|hash|sha|digest|fingerprint|checksum|address|contract|mint"
_OPEN = "public|pub|publishable|page|next|continuation"  # keys and tokens that anyone may see
_HARMLESS = (
    rf"\b(?:{_ABOUT}|{_OPEN}|site|cache|idempotency|sort|primary|foreign|partition|row|object"
    r"|storage|host|gpg|dedupe?|commit|test|tests)\b"
)
_PROPERTY = (
    rf"\b(?:{_ABOUT}|{_OPEN}|uri|arn|ref|type|hashed|hasher|alg|algo|algorithm|encryption|encoding"
    r"|method|scheme|format|pattern|regex|re|chars|prefix|suffix|header|field|input|selector|label"
    r"|placeholder|error|message|version|at|expiry|expires|ttl|timeout|age|length|size|hint"
    r"|prompt|const"
    r"|password|secret|token|key)s?\b"  # of two such words, the last one decides
)
_SECRET_KEY = re.compile(
    r"(?:api|secret|access|private|auth|sign|signing|crypt|encryption|master|licen[cs]e|account"
    r"|client|app|application|subscription|service|role|admin|session|shared|hmac|jwt|deploy)"
    r" ?key$"
)
_NO_SECRET = re.compile(
    r"(?:by|com|sur|first ?|second ?|render ?)pass$|(?:page|next|continuation) ?token$"
    r"|\b(?:public|publishable).*(?:key|token)$"
)
_KINDS = {
    **dict.fromkeys(("password", "passwords", "passwd", "passphrase", "pass", "pw"), PASSWORD),
    **dict.fromkeys(("secret", "secrets", "salt"), "secret"),
    **dict.fromkeys(("token", "tokens", "pat", "refresh", "access"), "token"),
    **dict.fromkeys(("key", "keys", "apikey", "psk", "appid"), "key"),
}


def words_in(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def kind_hinted(words: str) -> str:
    """By any of a name's words. That is enough before a value that is long and random."""
    if re.search(_HARMLESS, words):
        return ""
    return next((_KINDS[word] for word in reversed(words.split()) if word in _KINDS), "")


@lru_cache(4096)
def kind_named(name: str, suffix: str) -> str:
    """`name` ends in a word for a secret, and `suffix` is the rest of it."""
    words = words_in(name)
    if _NO_SECRET.search(words) or name.upper() == "OLDPWD" or name == "PWD":
        return ""
    if suffix and (suffix[0].islower() or re.search(_PROPERTY, words_in(suffix))):
        return ""
    if words.endswith("pw") and not name.lower().endswith("_pw"):
        return ""
    if words.endswith("key"):
        return "key" if _SECRET_KEY.search(words) or name.endswith("_KEY") else ""
    if words.endswith(("secret", "token")):
        return "secret" if words.endswith("secret") else "token"
    if words.endswith(("auth", "credential", "credentials")):
        return "" if suffix else "credential"
    return "" if suffix and name.lower() == "pass" else PASSWORD
