"""What a user or a tool said, without the tags and notices that Claude Code puts around it."""

import re

from cr.model.blocks import RESULT_AS_TEXT

_NOT_TYPED = ("[Request interrupted", '{"task_id":', RESULT_AS_TEXT)
_NOTICES = r"system-reminder|local-command-\w+|ide_\w+|task-notification|bash-std\w+"
# A tag in the middle of a line is a notice only if it is closed: the user may be speaking of it.
_NOTICE = rf"(?s)<(?:(?<![^\n]<)({_NOTICES})>.*?(?:</\1>|\Z)|({_NOTICES})>(?:(?!<\2>).)*?</\2>)"
_TASK_END = "</task-notification>"
_AFTER_TASK_NOTICE = rf"(?<={_TASK_END})\n(Read the output file|Full transcript).*"
_COMMAND = r"(?s)\s*<command-(?:message>.*?<command-)?name>([^<]*)"


def typed_words(text: str) -> str:
    if "<" in text:
        if command := bare_command(text):
            arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
            return f"{command} {arguments}" if arguments.strip() else ""
        if _TASK_END in text:
            text = re.sub(_AFTER_TASK_NOTICE, "", text)
        text = re.sub(_NOTICE, "", text)
        if text.startswith("<bash-input>"):  # as it was typed
            text = text.replace("<bash-input>", "! ", 1).replace("</bash-input>", "", 1)
    return "" if text.startswith(_NOT_TYPED) else text.strip()


def bare_command(text: str) -> str:
    return found[1] if (found := re.match(_COMMAND, text)) else ""


def tool_words(text: str) -> str:
    while text.rstrip().endswith("</system-reminder>") and "<system-reminder>" in text:
        text = text.rpartition("<system-reminder>")[0]
    return text
