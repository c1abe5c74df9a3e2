"""Words for telling a scenario, and for reading what the bot did."""

MARKER = "<!-- paritybot -->"


def finished(run, artifacts=None, conclusion=None):
    for name, content in (artifacts or {}).items():
        run.upload(name, content)
    return run.finish(conclusion)


def land(repo, artifacts, branch="main", **details):
    """A new commit on a branch, with a run that has ended."""
    repo.commit(branch)
    return finished(repo.start_run(branch, **details), artifacts)


def propose(repo, artifacts, **details):
    """A new pull request, with a run that has ended."""
    pull = repo.open_pull(f"change-{len(repo.issues)}", **details)
    finished(pull.start_run(), artifacts)
    return pull


def comment(pull):
    """The one comment. Fails if there are several."""
    ours = [c.body for c in pull.comments if c.app_id and MARKER in c.body]
    assert len(ours) <= 1, ours
    return ours[0] if ours else None


def first_line(pull):
    return comment(pull).partition("\n")[0]


def replies(pull):
    return [c.body for c in pull.comments if c.app_id and MARKER not in c.body]


def checks(repo, sha):
    """The newest of each name, as GitHub shows them."""
    return {c.fields["name"]: c for c in repo.checks if c.sha == sha and c.app_slug == "paritybot"}


def states(repo, sha):
    shown = checks(repo, sha).items()
    return {name: c.fields.get("conclusion") or c.fields["status"] for name, c in shown}


def roll_up(pull):
    return states(pull.repo, pull.sha).get("paritybot")


def summary(repo, sha, name="paritybot"):
    return checks(repo, sha)[name].fields["output"]["summary"]
