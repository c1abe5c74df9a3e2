"""What is kept of one run: a folder with its log, its report files and its exit status."""

import json
import shutil
from dataclasses import dataclass


@dataclass(frozen=True)
class Recording:
    log: str
    reports: dict[str, str]
    status: int
    # The last step that ran.
    step: str
    # A digest of the files that were tested, to tell when the project has changed since.
    digest: str


def is_recorded(folder, case):
    return (folder / str(case) / "run.json").exists()


def load(folder, case):
    own = folder / str(case)
    reports = {file.name: file.read_bytes().decode() for file in sorted(own.glob("reports/*"))}
    details = json.loads((own / "run.json").read_text())
    return Recording((own / "job.log").read_bytes().decode(), reports, **details)


def save(folder, case, recording):
    own = folder / str(case)
    shutil.rmtree(own, ignore_errors=True)
    (own / "reports").mkdir(parents=True)
    for name, text in recording.reports.items():
        (own / "reports" / name).write_bytes(text.encode())
    (own / "job.log").write_bytes(recording.log.encode())
    # Written last, since it marks the recording as whole.
    details = {key: getattr(recording, key) for key in ("status", "step", "digest")}
    (own / "run.json").write_text(json.dumps(details))
