"""Tells keys that are made to be published from secret ones. They are still hidden, but they block no change."""

import re

from bot.source.secrets.hit import Extent

# Their providers tell customers to put them in web pages and apps.
_PUBLIC_RULES = re.compile(
    r"posthog-project-api-key|mapbox-api-token|new-relic-browser-api-token|devcycle-(?:client|mobile)-sdk-key"
    r"|.*-(?:pub|public|pub-api)-key|.*-client-id"
)
_PUBLIC_PREFIXES = (b"pk_live_", b"pk_test_", b"pk.", b"phc_", b"Mid-client-", b"sb_publishable_")
# The same format serves for keys that are public and for keys that are not.
_MIXED_RULES = frozenset(
    {"gcp-api-key", "algolia-api-key", "configcat-sdk-key", "configcat-sdk-key-extended", "launchdarkly-access-token"}
)
# A presigned address names the key that signed it, and does not contain that key's secret.
_SIGNER = re.compile(rb"(?:X-(?:Amz|Goog|Oss)-Credential|(?:AWS|OSS)AccessKeyId)(?:=|%3D|[\"']: ?[\"'])$", re.I)
# The rest are matched against the text that leads up to a key.
_PUBLIC_USE = re.compile(
    rb"(?:(?:firebase|search|browser|client_?side|public_\w*(?:maps|algolia))[\w.-]{0,30}[\"']?\s*[:=]\s*"
    rb"|maps\.googleapis\.com/maps/api/js\?\S*|google\.com/maps/embed\S*"
    rb"|com\.google\.android\.geo\.API_KEY\"\s*android:value=)[\"'`]?$",
    re.I,
)
_PRIVATE_USE = re.compile(rb"(?:server|admin|secret|private|write|gemini|custom_?search)[\w.-]{0,30}\W{1,6}$", re.I)
_FIREBASE_KEY_FIELD = re.compile(rb"(?<![\w.-])(?:apiKey|current_key|API_KEY</key>\s*<string)\W{1,20}$")
_FIREBASE_CONFIG = re.compile(
    rb"authDomain|messagingSenderId|storageBucket|firebaseConfig|FirebaseOptions|initializeApp|firebaseapp\.com"
    rb"|firebaseio\.com|mobilesdk_app_id|GCM_SENDER_ID|GOOGLE_APP_ID"
)
_LOOKBEHIND_BYTES = 200
_FIREBASE_CONFIG_BYTES = 1500


def is_published(rule: str, data: bytes, extent: Extent) -> bool:
    """Whether a key's format, or the way that it is used here, shows that it is meant to be public."""
    start, end = extent
    before = data[max(start - _LOOKBEHIND_BYTES, 0) : start]
    if _PUBLIC_RULES.fullmatch(rule) or data.startswith(_PUBLIC_PREFIXES, start) or _SIGNER.search(before):
        return True
    if not may_be_public(rule) or _PRIVATE_USE.search(before):
        return False
    in_config = _FIREBASE_CONFIG.search(data, max(start - _FIREBASE_CONFIG_BYTES, 0), end + _FIREBASE_CONFIG_BYTES)
    return bool(_PUBLIC_USE.search(before) or (in_config and _FIREBASE_KEY_FIELD.search(before)))


def may_be_public(rule: str) -> bool:
    """Whether a rule finds both public and secret keys, so that only a key's use tells which it is."""
    return rule in _MIXED_RULES
