"""The reports of cr-check, which cr-fix needs too when it has to choose a session."""

from functools import partial

from cr.actions.check import check
from cr.cli.output import attempt
from cr.storage.lines import Json
from cr.storage.session import Session


def check_report(full: bool, session: Session) -> Json:
    return attempt(session, partial(check, full), status="unreadable", problems=[])
