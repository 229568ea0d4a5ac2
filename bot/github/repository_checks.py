"""Reads and writes a repository's check runs, and their annotations."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress

from bot.core.findings.annotation import Annotation
from bot.github import responses
from bot.github.api import Guard
from bot.github.check_fields import MAX_ANNOTATIONS, ListedAnnotation, check_fields
from bot.github.errors import Unprocessable
from bot.github.repository_access import RepositoryAccess
from bot.github.values import (
    CheckState,
    CiResult,
    LatestCheck,
)


class RepositoryChecks(RepositoryAccess):
    """The part of `Repository` for check runs."""

    async def create_check(
        self,
        name: str,
        head: str,
        external_id: str,
        details_url: str | None,
        state: CheckState,
        guard: Guard | None = None,
    ) -> int:
        """Creates a check and returns its id.

        If an earlier request of this process had an unknown outcome, it looks for that check first. After a restart,
        use `find_check`.
        """
        key = (self.id, name, head, external_id)
        unconfirmed = self.recent.unconfirmed_checks
        fields = {"name": name, "head_sha": head, "external_id": external_id}
        if details_url:
            fields["details_url"] = details_url

        async def attempt() -> int:
            run = await self._find_check_run(name, head, external_id) if key in unconfirmed else None
            # A completed check cannot be opened again.
            if run and (run.status != "completed" or state.status == "completed"):
                await self.update_check(run.id, state, guard)
            else:
                unconfirmed[key] = True
                run = await self._post_check(fields, state, guard)
            unconfirmed.pop(key, None)
            return run.id

        async with self.recent.locks.of("check", key):
            return await self.retry_unknown_outcome(attempt)

    async def update_check(self, id: int, state: CheckState, guard: Guard | None = None) -> None:
        """Replaces what a check shows, and adds the annotations that it lacks. GitHub cannot take one away."""
        if state.annotations:
            await self.retry_unknown_outcome(lambda: self._add_missing_annotations(id, state, guard))
        self._remember_check(await self._api(guard).patch(f"{self._url}/check-runs/{id}", data=check_fields(state)))

    async def find_check(self, name: str, head: str, external_id: str) -> int | None:
        """Returns the id of our newest check with this name, commit and external id, or None."""
        run = await self._find_check_run(name, head, external_id)
        return run.id if run else None

    async def latest_check(self, name: str, head: str) -> LatestCheck | None:
        """Returns our newest check of this name on a commit, which is the one that GitHub counts.

        This includes a check that we have just written and that GitHub does not list yet.
        """
        known = [LatestCheck(run.id, run.conclusion) async for run in self._our_checks(name, head)]
        if written := self.recent.checks.get((self.id, name, head)):
            known.append(written)
        return max(known, key=lambda check: (check.id, check.conclusion is not None), default=None)

    async def open_checks(self, head: str) -> dict[int, str]:
        """Returns the name of each check of ours on a commit that is not completed, by its id."""
        listed = self._check_runs(f"app_id={self._app_id}&filter=all", sha=head)
        return {run.id: run.name async for run in listed if run.status != "completed"}

    async def ci_results(self, sha: str) -> list[CiResult]:
        """Returns the completed checks of other Apps on a commit."""
        return [
            CiResult(run.name, run.conclusion or "", run.output.summary or run.output.title)
            async for run in self._check_runs("status=completed", sha=sha)
            if run.app.id != self._app_id
        ]

    async def _post_check(
        self, identity: Mapping[str, str], state: CheckState, guard: Guard | None
    ) -> responses.CheckRun:
        """Creates a check with its first annotations, or with none if GitHub refuses them, and then adds the rest."""
        url, first = f"{self._url}/check-runs", state.annotations[:MAX_ANNOTATIONS]
        try:
            response = await self._api(guard).post(url, data={**identity, **check_fields(state, first)})
        except Unprocessable:
            if not first:
                raise
            return self._remember_check(await self._api(guard).post(url, data={**identity, **check_fields(state)}))
        run = self._remember_check(response)
        self._remember_annotations(run.id, first)
        await self._add_annotations(run.id, state, state.annotations[MAX_ANNOTATIONS:], guard)
        return run

    async def _add_missing_annotations(self, id: int, state: CheckState, guard: Guard | None) -> None:
        """Looks at what the check has first, since GitHub appends annotations and so would show a repeat twice."""
        listed = self._api().read_all(ListedAnnotation, f"{self._url}/check-runs/{id}/annotations")
        present = {each.title async for each in listed} | self.recent.annotations.get((self.id, id), set())
        await self._add_annotations(id, state, [each for each in state.annotations if each.title not in present], guard)

    async def _add_annotations(
        self, id: int, state: CheckState, new: Sequence[Annotation], guard: Guard | None
    ) -> None:
        """Appends annotations. Those that GitHub refuses are left out, since the check's summary has their findings."""
        for start in range(0, len(new), MAX_ANNOTATIONS):
            batch = new[start : start + MAX_ANNOTATIONS]
            fields = {"output": check_fields(state, batch)["output"]}
            with suppress(Unprocessable):
                await self._api(guard, effect="create").patch(f"{self._url}/check-runs/{id}", data=fields)
                self._remember_annotations(id, batch)

    def _remember_annotations(self, id: int, added: Sequence[Annotation]) -> None:
        if added:
            known = self.recent.annotations.get((self.id, id), set())
            self.recent.annotations[self.id, id] = known | {each.title for each in added}

    def _check_runs(self, query: str, **variables: str) -> AsyncIterator[responses.CheckRun]:
        url = self._url + "/commits/{sha}/check-runs?" + query
        return self._api().read_all(responses.CheckRun, url, "check_runs", **variables)

    def _our_checks(self, name: str, head: str) -> AsyncIterator[responses.CheckRun]:
        # By default GitHub lists only the latest of a name, which may be another pull request's.
        return self._check_runs(f"check_name={{name}}&app_id={self._app_id}&filter=all", sha=head, name=name)

    async def _find_check_run(self, name: str, head: str, external_id: str) -> responses.CheckRun | None:
        found = [run async for run in self._our_checks(name, head) if run.external_id == external_id]
        return max(found, key=lambda run: run.id, default=None)

    def _remember_check(self, response: object) -> responses.CheckRun:
        """Parses a check that we have just written, and remembers it for `latest_check`."""
        run = responses.parse(responses.CheckRun, response)
        key = (self.id, run.name, run.head_sha)
        if (known := self.recent.checks.get(key)) is None or known.id <= run.id:
            self.recent.checks[key] = LatestCheck(run.id, run.conclusion)
        return run
