"""Large artifacts that have never held results, which no commit need download again."""

from dataclasses import dataclass
from datetime import timedelta

from bot.formats.contents import ReadOptions
from bot.gather.cache_keys import artifact_key
from bot.gather.context import Context
from bot.model.limits import MIB
from bot.model.results import Contents
from bot.results.attempts import ChosenArtifact
from bot.results.names import lasting_name
from bot.results.suites import is_by_product, is_worth_reporting, promises_results

_LARGE = MIB
# What an artifact holds can change, so one is read now and then.
_BELIEVED_FOR = timedelta(days=1)


@dataclass(frozen=True)
class BarrenArtifacts:
    context: Context
    options: ReadOptions

    def has(self, choice: ChosenArtifact) -> bool:
        """A red run's is read unless its name explains it, since it may tell what failed."""
        store, name = self.context.store, choice.artifact.name
        if not store or choice.artifact.size < _LARGE or promises_results(name):
            return False
        if choice.run.conclusion not in (None, "success") and not is_by_product(name):
            return False
        since = self.context.now - _BELIEVED_FOR
        barren = store.values.had_no_results(*_name(choice), artifact_key(self.options)).get(since)
        return bool(barren) and not store.values.had_results(*_name(choice)).get()

    def learn(self, choice: ChosenArtifact, contents: Contents) -> None:
        """A red run may have lost its results, and a fork's can be made to."""
        store, run, name = self.context.store, choice.run, choice.artifact.name
        if not store or promises_results(name):
            return
        if is_worth_reporting(name, contents):
            store.values.had_results(*_name(choice)).first("yes", self.context.now)
            return
        telling = is_by_product(name) or (run.conclusion == "success" and not run.forked)
        large = _LARGE <= choice.artifact.size <= self.options.limits.artifact_bytes
        if telling and large and not choice.artifact.expired:
            store.values.had_no_results(*_name(choice), artifact_key(self.options)).set(
                "yes", self.context.now
            )


def _name(choice: ChosenArtifact) -> tuple[str, str]:
    return lasting_name(choice.artifact.name), choice.run.workflow
