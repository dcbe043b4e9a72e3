"""What a recorded error says: whether it is about the file at all, and about which part of it."""

import re

REJECTED = (
    r"(?<![\w.,-])400(?![\w.,-]\w)|invalid_request_error|messages\.\d+"
    r"|rejected the request|validation ?(error|exception)"
)
NAMES_A_MESSAGE = r"messages\.\d+"
POLICY = r"usage polic"
# Errors about plans and models name the context window too, so it must be said to be exceeded.
TOO_LONG = (
    r"(prompt|conversation|input) (is )?too long|context (limit|window|length|size) (was |is )?"
    r"(reached|exceeded|full)|context.(length|window).exceeded|context overflow"
    r"|(exceed\w*|reached|ran out of room in) .{0,40}context.(length|window|limit|size)"
    r"|maximum (prompt|context) length|token count.{0,30} exceeds|exceeded model token limit"
    r"|context (window|length|size) (has been exceeded|exceeds)|range of input length should"
    r"|longer than the .{0,10}context length|tokens in request more than"
    r"|(input (tokens|length)|prompt)( \d+)? exceeds? (the )?(max|configured limit)"
)
UNKNOWN_BLOCK = r"content\.\d+[\w.]*: Input tag '(\w+)' found"
LIMIT = r"(?:> (?=\d+ maximum)|length is |limit of |limit: |allowed \(|size \()(\d{4,9})"
TOO_LARGE = r"request.too.large|(?<![\w.-])413(?![\w.-]\w)|Request exceeds the maximum size"
TOO_MANY = r"(?i)too (?:much media|many images)[^>\n]*> (\d{1,6})"
BAD_THINKING = (
    r"signature.{0,40}thinking|thinking.{0,100}(signature|modified|must contain)"
    r"|Invalid .data. in .redacted|invalid_encrypted_content"
)
_REFUSED = (
    r"exceed|too large|not (be )?process|invalid(?!_request)|not valid|dimension|not match|empty"
    r"|pages|not support|unsupported"
)
BAD_IMAGE = rf"^(?=.*(?<![\w-])images?\b).*({_REFUSED})"
BAD_DOCUMENT = rf"^(?=.*\bPDF\b).*({_REFUSED}|password)"
# Another model may take the same request.
BEYOND_THE_MODEL = (
    rf"{TOO_LONG}|(model|endpoint).{{0,60}}support.{{0,20}}(image|vision|PDF|multimodal)"
    r"|(image|vision|PDF).{0,60}supported (by|for|with|in|on) .{0,20}model"
)
BAD_SERVER_RESULT = (
    r"encrypted_|Advisor tool result|in `\w+_tool_result` blocks|server_tool_use\.id"
)
BAD_TOOL_ID = r"tool_use\W{1,2}ids? must be unique|\btool_use\.id|duplicate tool_use ID"
UNANSWERED = (
    r"ids were found without|tool use concurrency|must be followed by tool messages"
    r"|Expected toolResult blocks|result does not follow tool call"
)
# About the order of messages, which a repair of lines or links can change.
OUT_OF_ORDER = r"tool|function.call|roles?\b|first message|prefill|previous|non-empty|at least one"
PREFILL = r"does not support assistant message prefill|content field in the Message .* is empty"

_NOT_THE_FILE = (
    r"credit balance|billing|quota|usage limit|extra usage|your (plan|subscription)"
    r"|budget (has|is|exceeded)|API key not valid|location is not supported"
    r"|model is not supported|model_not_found|Unsupported (parameter|value): '(?!input|messages)"
    r"|filtering policy|must precede an|rate.limit|\b429\b|organization has|model identifier"
    r"|\btools(\.\d|\[\d)|context_management|schema for function|tokens per min"
)
_OUTPUT_SIZE = (
    r"(\d{4,9})(?: tokens)? (?:in|for) the (?:output|completion)|(\d{4,9}) output tokens"
    r"|max_\w*tokens\W+(?:is too large\W+)?(\d{4,9})"
)
_HUGE_OUTPUT = 100_000
_PASSING = r"/login|hit your .*limit|overloaded|connection|timed out|socket"
# A gateway relays the API's answer under a status of its own, so the body decides.
_RELAYED = (
    r"invalid_request_error|messages\.\d+|status(.code)?\W{1,3}(400|413)\b"
    r"|input\[\d+\]|invalid_encrypted_content|Items are not persisted"
)


def says(error: str, pattern: str) -> bool:
    return bool(re.search(pattern, error, re.IGNORECASE | re.MULTILINE))


def _leaves_no_room_for_input(error: str) -> bool:
    """A setting gives most of the window to the output, which a cut to half of it cannot cure."""
    asked, limit = re.search(_OUTPUT_SIZE, error), re.search(LIMIT, error)
    most = int(limit[1]) // 2 if limit else _HUGE_OUTPUT
    return bool(asked and int(asked[asked.lastindex or 0]) > most)


def is_about_the_file(error: str) -> bool:
    if says(error, NAMES_A_MESSAGE) and not says(error, "must precede an"):
        return True
    if says(re.sub(r"'[\w-]+'", "", error), _NOT_THE_FILE):  # a tool may have any name
        return False
    if _leaves_no_room_for_input(error):
        return False
    status = re.search(r"(?<![\w.])[45]\d\d(?![\w.,])", error[:24])
    if not status:
        return not says(error, _PASSING)
    if status[0] in ("401", "403"):
        return False
    return status[0] in ("400", "413", "422") or says(error, f"{_RELAYED}|{TOO_LONG}")
