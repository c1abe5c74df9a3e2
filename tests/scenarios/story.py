"""Words for telling a scenario, and for reading what the bot did."""

from bot.store.repositories import Store
from handlers.settings import storage_urls
from tests.support.bots import UNREPORTED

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
    assert sha not in UNREPORTED, "a test that reads main's checks cannot be `baselines_only`"
    return {c.fields["name"]: c for c in repo.checks if c.sha == sha and c.app_slug == "paritybot"}


def states(repo, sha):
    shown = checks(repo, sha).items()
    return {name: c.fields.get("conclusion") or c.fields["status"] for name, c in shown}


def roll_up(pull):
    return states(pull.repo, pull.sha).get("paritybot")


def summary(repo, sha, name="paritybot"):
    return checks(repo, sha)[name].fields["output"]["summary"]


def say(bot, pull, command, who="maintainer"):
    """The one reply to a command. Earlier work is finished first."""
    bot.settle()
    before = len(replies(pull))
    pull.comment(command, who)
    bot.settle()
    [reply] = replies(pull)[before:]
    return reply


def redeliver(hub, repo, *events):
    for delivery in list(hub.deliveries):
        if delivery.event in events and delivery.payload["repository"]["id"] == repo.id:
            assert hub.deliver(delivery) in (200, 202)


def nightly(repo, artifacts, workflow="ci.yml", event="schedule", **details):
    return finished(repo.start_run(workflow=workflow, event=event, **details), artifacts)


def run_checks(run):
    """The checks of a run that is reported by itself, by name."""
    about = (
        c
        for c in run.repo.checks
        if c.fields.get("external_id", "").split("|")[0] == f"run:{run.id}"
    )
    return {check.fields["name"]: check for check in about}


def run_state(run):
    check = run_checks(run).get("paritybot")
    return check and (check.fields.get("conclusion") or check.fields["status"])


def run_summary(run, name="paritybot"):
    return run_checks(run)[name].fields["output"]["summary"]


def tracking_issues(repo):
    return [issue for issue in repo.issues.values() if issue.app_id]


def store_of(bot, repo):
    return Store(*storage_urls(bot.environment)).of(repo.id)


def is_about(repo, delivery):
    return delivery.payload.get("repository", {}).get("id") == repo.id
