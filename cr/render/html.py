"""The frame of one self-contained page. Its policy lets it run its own script and nothing else."""

import hashlib
from base64 import b64encode
from functools import cache
from html import escape
from pathlib import Path

_SCRIPTS = ("place.js", "outline.js", "search.js", "controls.js")  # each uses those before it


def _asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text(encoding="utf-8")


@cache
def _script() -> str:
    return '"use strict";\n' + "".join(map(_asset, _SCRIPTS))


def opening(title: str) -> str:
    digest = b64encode(hashlib.sha256(_script().encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}; script-src 'sha256-{digest}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer"><link rel="icon" href="data:,">
<title>{escape(title)}</title><style>{_asset("page.css")}</style></head><body>
{_asset("controls.html")}<main>
"""


def closing() -> str:
    return f"</main><script>{_script()}</script></body></html>\n"
