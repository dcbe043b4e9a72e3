"""Reports out: JSONL in a pipe, words on a terminal, and the exit status that they add up to."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

from cr.cli.terminal import is_terminal
from cr.errors import FAILURES, BadUsage, Refusal, explain
from cr.safe import printable
from cr.storage.lines import Json, encode_line
from cr.storage.session import Session

if TYPE_CHECKING:
    from cr.cli.screen import Screen


class Output:
    def __init__(self, command: str, options: Json, stream: TextIO | None = None) -> None:
        self.command = command
        self.stream = stream or sys.stdout
        self.quiet, self.json = options["--quiet"], options["--json"]
        self.has_reports = True  # false if the stream is for something else, such as an export
        self.status = 0
        self.count = 0
        self.screen: Screen | None = None
        if is_terminal(self.stream) and not (self.json or self.quiet):
            from cr.cli.screen import Screen

            self.screen = Screen(command, self.stream)

    def __enter__(self) -> Output:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self.screen:
            self.screen.close(with_summary=kind is None)

    def expect(self, batch: list[Session]) -> None:
        if self.screen:
            self.screen.expect(len(batch), sum(session.measure.size for session in batch))

    def emit(self, report: Json, status: int = 0, show: bool = True) -> None:
        """`status` is 1 if the session is broken. An error makes it 2, unless it is a refusal."""
        self.count += 1
        if "error" in report:
            status = 1 if report.get("action") == "refused" else 2
            self._say_error(report)
        self.status = max(self.status, status)
        if self.screen:
            self.screen.add(report, show)
        elif self.quiet:
            if (status or report.get("status") == "broken") and self.has_reports:
                self._trouble(report)
        elif show:
            self._write(report)

    def _say_error(self, report: Json) -> None:
        """One cause, such as a full disk, can fail hundreds of files."""
        cause, _, about = report["error"].partition(": ")
        may_fold = is_terminal(sys.stderr) and os.path.isabs(about)
        if not (may_fold and self.screen and self.screen.is_folded(f"errors: {cause}")):
            is_rebuilt_file = "as_of" in report  # its error is not that of the session
            self.say(("" if is_rebuilt_file else f"{report['path']}: ") + report["error"])

    def _write(self, report: Json) -> None:
        path = report["path"]
        if not path.isascii() and path.encode(errors="replace").decode() != path:
            from binascii import b2a_base64

            report["path_base64"] = b2a_base64(os.fsencode(path), newline=False).decode()
        self.stream.buffer.write(encode_line(report))
        self.stream.buffer.flush()

    def _trouble(self, report: Json) -> None:
        codes = [p["code"] for p in report.get("problems", ()) if p["effect"] != "note"]
        if self.json:
            self._write(
                {key: report[key] for key in ("path", "client", "session")} | {"codes": codes}
            )
        elif codes:
            print(f"{printable(report['path'])}: {' '.join(codes)}", file=self.stream, flush=True)

    def say(self, message: str) -> None:
        print(f"cr-{self.command}: {printable(message)}", file=sys.stderr, flush=True)

    def remark(self, message: str) -> None:
        if not self.quiet:
            self.say(message)


def attempt(session: Session, work: Callable[[Session], Json], **on_failure: object) -> Json:
    """The session's report. One bad target never stops the others."""
    try:
        fields = work(session)
    except BrokenPipeError:
        raise
    except FAILURES as error:
        fields = {**on_failure, "error": explain(error, session.path)}
        if isinstance(error, Refusal):
            fields["action"] = "refused"
    except BadUsage:
        raise
    except Exception as error:
        fields = {**on_failure, "error": f"internal error, please report it: {error!r}"}
    identity = session.identity()
    return identity | session.fields | identity | fields
