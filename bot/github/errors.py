"""The ways in which a call to GitHub fails, by what to do about each."""


class GitHubError(Exception):
    pass


class UnavailableError(GitHubError):
    """Try again later. A write may or may not have happened, so look first."""


class RateLimitedError(GitHubError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"rate limited for {seconds:.0f} s")
        self.seconds = seconds


class RefusedError(GitHubError):
    """Trying again will not help."""

    def __init__(self, status: int, message: str, permission: str = "") -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status
        self.message = message
        # What the App lacks, such as "actions=write".
        self.permission = permission

    @property
    def is_about_permission(self) -> bool:
        # GitHub names the permission that a call needs even when it refuses for another reason.
        return self.status == 403 and "not accessible" in self.message.lower()


class NotFoundError(RefusedError):
    """Absent, expired, or hidden from us."""


class UninstalledError(GitHubError):
    """The installation is suspended or removed."""


class TooLargeError(GitHubError):
    pass
