"""What a recorded error says: whether it is about the file at all, and about which part of it."""

import re

REJECTED = r"\b400\b|invalid_request_error|messages\.\d+"
NAMES_A_MESSAGE = r"messages\.\d+"
TOO_LONG = (
    r"prompt is too long|Context limit reached|Conversation too long|Input is too long"
    r"|context.(length|window|overflow|size)|exceed context limit|maximum prompt length"
    r"|token count.{0,30} exceeds|exceeded model token limit"
)
LIMIT = r"(?:> (?=\d+ maximum)|length is |limit of |limit: |allowed \()(\d{4,9})"
TOO_LARGE = r"request.too.large|\b413\b|Request exceeds the maximum size"
BAD_THINKING = (
    r"signature.{0,40}thinking|thinking.{0,100}(signature|modified|must contain)"
    r"|Invalid .data. in .redacted|invalid_encrypted_content"
)
_REFUSED = r"exceed|too large|not (be )?process|invalid|not valid|dimension|not match|empty|pages"
BAD_IMAGE = rf"^(?=.*\bimages?\b).*({_REFUSED})"
BAD_DOCUMENT = rf"^(?=.*\bPDF\b).*({_REFUSED}|password)"
BAD_SERVER_RESULT = (
    r"encrypted_|Advisor tool result|in `\w+_tool_result` blocks|server_tool_use\.id"
)
UNANSWERED = r"ids were found without|tool use concurrency"
PREFILL = r"does not support assistant message prefill|content field in the Message .* is empty"

_ACCOUNT = r"credit balance|billing|quota|usage limit|extra usage|filtering policy|must precede an"
_PASSING = r"/login|rate.limit|hit your .*limit|overloaded|connection|timed out|socket"


def is_about_the_file(error: str) -> bool:
    if re.search(_ACCOUNT, error, re.IGNORECASE):
        return False
    if status := re.search(r"(?<![\w.])[45]\d\d(?![\w.,])", error[:24]):
        return status[0] in ("400", "413", "422")
    return not re.search(_PASSING, error, re.IGNORECASE)
