"""Remove credentials from text before it is displayed or stored."""

import re

# A malformed URL's password may contain a space, a slash or another `@`.
_USER_INFORMATION = re.compile(r"(?<=://)(?:[^\s/]*@|[^\s/:]*:(?!\d+/).*@)+")


def redact_credentials(text: str) -> str:
    """Replace the user information of each URL. The user name goes too, as it may be a token."""
    return _USER_INFORMATION.sub("****@", text)
