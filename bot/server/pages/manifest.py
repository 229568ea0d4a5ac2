"""The App's manifest: app.yml, and this server's addresses."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from bot.server.pages.sign_in import CALLBACK_PATH

_LONGEST_NAME = 34


def read_manifest() -> dict[str, Any]:
    """The wheel carries a copy of the file that a checkout has at its top."""
    packaged = files("bot.server") / "app.yml"
    source = packaged if packaged.is_file() else Path(__file__).parents[3] / "app.yml"
    return dict(yaml.safe_load(source.read_bytes()))


def manifest_for(public_url: str, return_url: str, suffix: str, write_contents: bool) -> dict[str, Any]:
    """An App's name is unique on its GitHub, hence the `suffix`."""
    manifest = read_manifest()
    return manifest | {
        "name": f"{manifest['name']} {suffix}"[:_LONGEST_NAME],
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook", "active": True},
        "redirect_url": return_url,
        "callback_urls": [public_url + CALLBACK_PATH],
        "setup_url": f"{public_url}/installed",
        "default_permissions": manifest["default_permissions"] | ({"contents": "write"} if write_contents else {}),
    }
