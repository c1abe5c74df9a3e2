"""Which stored copy of an artifact will do."""

from dataclasses import dataclass, replace

from bot.formats.contents import ReadOptions
from bot.gather.cache_keys import artifact_key, asks_the_same
from bot.gather.context import Context
from bot.model.ci import Artifact
from bot.model.globs import file_captures
from bot.model.results import Contents
from bot.results.nested import only_files


@dataclass(frozen=True)
class ParsedCopies:
    context: Context
    options: ReadOptions

    def current(self, artifact: Artifact) -> Contents | None:
        """As today's readers would read it."""
        return self._get(artifact, artifact_key(self.options))

    def older(self, artifact: Artifact) -> Contents | None:
        """For an artifact that cannot be read again: by other readers, or for another config."""
        keys = self.context.store.artifacts.keys_of(artifact) if self.context.store else []
        unfiltered = replace(self.options, files=())
        for key in sorted(keys, key=lambda key: not asks_the_same(key, self.options)):
            same, whole = asks_the_same(key, self.options), asks_the_same(key, unfiltered)
            # One that may lack files that are asked for now would make their tests seem new.
            if same is False and not whole:
                continue
            if (contents := self._get(artifact, key)) is None:
                continue
            if same or not self.options.files:
                return contents
            if wanted := self._wanted_part(contents):
                return wanted
        return None

    def keep(self, run_id: int, artifact: Artifact, contents: Contents) -> None:
        if store := self.context.store:
            store.artifacts.put(
                run_id, artifact, artifact_key(self.options), contents, self.context.now
            )
        elif copies := self.context.copies:
            copies.put(artifact, artifact_key(self.options), contents)

    def _get(self, artifact: Artifact, key: str) -> Contents | None:
        if copies := self.context.copies:
            return copies.get(artifact, key)
        store = self.context.store
        return store.artifacts.get(artifact, key, self.context.now) if store else None

    def _wanted_part(self, contents: Contents) -> Contents | None:
        matched = [
            {name for name in contents.files if file_captures([pattern], name) is not None}
            for pattern in self.options.files
        ]
        if not all(matched):
            return None
        return only_files(contents, {None, *(name for names in matched for name in names)})
