"""Where the dashboard shows a report."""

from urllib.parse import quote


def report_url(public_url: str, repo: str, subject: str) -> str:
    """`subject` is `commit:SHA`, `run:ID` or `foreign:SUITE:SHA`."""
    path = quote(subject.replace(":", "/"))
    return f"{public_url}/{repo}/reports/{path}" if public_url else ""
