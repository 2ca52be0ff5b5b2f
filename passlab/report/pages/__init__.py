"""The frame of every page. A page needs no other file, and its policy forbids it to fetch any."""

from __future__ import annotations

import json
from html import escape
from importlib import resources

MARKER = "<!-- Drawn by passlab -->"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def page(title: str, body: str, *assets: str, data: object = None) -> str:
    """Scripts find `data` in the element of that name."""
    files = {name: resources.files(__name__).joinpath(name).read_text("utf-8") for name in ("base.css", *assets)}
    style, script = ("".join(text for name, text in files.items() if name.endswith(end)) for end in (".css", ".js"))
    encoded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    scripts = f'<script type="application/json" id="data">{encoded}</script>\n<script type="module">{script}</script>'
    return (
        f'<!DOCTYPE html>\n{MARKER}\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
        f"<style>{style}</style></head>\n<body><h1>{escape(title)}</h1>\n{body}\n"
        f"{scripts if script else ''}</body></html>\n"
    )
