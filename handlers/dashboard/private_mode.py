"""An Enterprise Server in private mode shows even its public repositories only after a sign-in."""

import requests

from bot.github.errors import UnavailableError

_TIMEOUT_SECONDS = 10


def is_enterprise_server(api_url: str) -> bool:
    return api_url.endswith("/api/v3")


def admits_strangers(api_url: str) -> bool:
    """Whether it answers a request that has no credentials."""
    try:
        status = requests.get(
            f"{api_url}/meta",
            # Or requests would sign in from a .netrc file.
            auth=lambda request: request,
            timeout=_TIMEOUT_SECONDS,
            allow_redirects=False,
        ).status_code
    except requests.RequestException as error:
        raise UnavailableError(f"GitHub did not answer: {type(error).__name__}") from None
    if status >= 500:
        raise UnavailableError(f"GitHub answered {status}")
    return status == 200
