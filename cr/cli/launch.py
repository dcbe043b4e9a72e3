"""Start a command: parse its arguments, run it, and turn what goes wrong into one message."""

# ruff: noqa: E402
import gc

gc.disable()  # neither modules nor records form cycles worth collecting, and there are many of them

import errno
import io
import os
import sys
from functools import partial
from typing import NoReturn

from docopt import DocoptExit, docopt

from cr import __version__
from cr.errors import FAILURES, BadUsage, explain
from cr.safe import printable
from cr.storage.lines import Json


def run(name: str, argv: list[str]) -> int:
    module = __import__(f"cr.commands.{name}", fromlist=["main"])
    try:
        if argv == ["--version"]:
            print(f"cr-{name} {__version__}")
            return 0
        end = argv.index("--") if "--" in argv else len(argv)
        # docopt would take -0 for a number.
        argv = ["--null" if word == "-0" else word for word in argv[:end]] + argv[end:]
        if {"-h", "--help"} & set(argv[:end]):
            print(module.USAGE, end="")
            return 0
        options = docopt(module.USAGE, argv, default_help=False)
        _refuse_abbreviations(argv[:end], options)
        status: int = module.main(options)
        return status
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return 130
    except DocoptExit:
        problem = f"cannot use {' '.join(argv)!r}. See cr-{name} --help"
    except (BadUsage, *FAILURES) as error:
        if is_closed_pipe(error):
            return 0
        problem = explain(error)
    print(f"cr-{name}: {printable(problem)}", file=sys.stderr)
    return 2


def is_closed_pipe(error: BaseException) -> bool:
    """As Windows reports it. An EINVAL about a file would name the file."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return sys.platform == "win32" and is_invalid


def _refuse_abbreviations(words: list[str], options: Json) -> None:
    """docopt takes any unique start of an option, so that --no would switch the backup off."""
    values = [v for value in options.values() for v in (value if type(value) is list else [value])]
    for word in words:
        if word.startswith("--") and word.partition("=")[0] not in options and word not in values:
            raise DocoptExit


def launch(name: str) -> NoReturn:
    # Once glibc has freed a block this large, it keeps freed memory for reuse. Otherwise it hands
    # back each chunk of a file, and getting it again takes longer than reading into it.
    bytes(4 << 20)
    sys.setrecursionlimit(5000)  # to walk through the deepest record that is accepted
    # If one is closed, the next file to be opened would get its number, and its output.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path may lie outside the code page
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(name, sys.argv[1:])
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)  # all is written; freeing it piece by piece would only take time


scan_main = partial(launch, "scan")
check_main = partial(launch, "check")
fix_main = partial(launch, "fix")
split_main = partial(launch, "split")
export_main = partial(launch, "export")
backup_main = partial(launch, "backup")
