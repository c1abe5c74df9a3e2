"""Where the dashboard shows a report."""

from urllib.parse import quote

from bot.model.tasks import SubjectKey


def report_url(public_url: str, repo: str, subject: SubjectKey) -> str:
    path = quote(str(subject).replace(":", "/"))
    return f"{public_url}/{repo}/reports/{path}" if public_url else ""
