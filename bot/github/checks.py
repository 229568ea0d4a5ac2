"""Check runs: ours, and those of other Apps."""

from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any

from bot.github.access import Access
from bot.github.bodies import fitted
from bot.github.client import Guard, path
from bot.github.values import CheckState, CiResult, LatestCheck


class Checks(Access):
    async def create_check(
        self,
        name: str,
        head: str,
        external_id: str,
        details_url: str | None,
        state: CheckState,
        guard: Guard | None = None,
    ) -> int:
        """Looks for the check first only if an earlier request for it failed. After a restart, use `find_check`."""
        key, unsure = (self.id, name, head, external_id), self._shared.unsure_checks
        body = {"name": name, "head_sha": head, "external_id": external_id, **_fields(state)}
        if details_url:
            body["details_url"] = details_url

        async def attempt() -> int:
            run = await self._newest_check(name, head, external_id) if key in unsure else None
            # A completed check cannot be opened again.
            if run and (run["status"] != "completed" or state.status == "completed"):
                await self.update_check(run["id"], state, guard)
            else:
                unsure[key] = True
                run = (await self._client.request("POST", f"{self._url}/check-runs", body, guard=guard)).data
            unsure.pop(key, None)
            return int(run["id"])

        async with self._shared.locks.of("check", key):
            return await self._client.until_sure(attempt)

    async def find_check(self, name: str, head: str, external_id: str) -> int | None:
        run = await self._newest_check(name, head, external_id)
        return run["id"] if run else None

    async def latest_check(self, name: str, head: str) -> LatestCheck | None:
        """Returns our newest check of this name on a commit, which is the one that counts."""
        runs = [run async for run in self._runs(head, check_name=name, app_id=self._shared.app_id, filter="all")]
        newest = max(runs, key=lambda run: run["id"], default=None)
        return LatestCheck(newest["id"], newest.get("conclusion")) if newest else None

    async def update_check(self, id: int, state: CheckState, guard: Guard | None = None) -> None:
        await self._client.request("PATCH", f"{self._url}/check-runs/{id}", _fields(state), guard=guard)

    async def ci_results(self, sha: str) -> list[CiResult]:
        runs = self._runs(sha, status="completed")
        return [_result(run) async for run in runs if (run.get("app") or {}).get("id") != self._shared.app_id]

    async def _newest_check(self, name: str, head: str, external_id: str) -> Any:
        # By default GitHub lists only the latest of a name, which may be another pull request's.
        runs = self._runs(head, check_name=name, app_id=self._shared.app_id, filter="all")
        ours = [run async for run in runs if run["external_id"] == external_id]
        return max(ours, key=lambda run: run["id"], default=None)

    def _runs(self, sha: str, **query: str | int) -> AsyncIterator[Any]:
        return self._client.each(self._url + path("/commits/{sha}/check-runs", sha=sha), "check_runs", **query)


def _fields(state: CheckState) -> dict[str, object]:
    """Text and buttons are sent even when empty, or the earlier ones would stay."""
    fields: dict[str, object] = {
        "status": state.status,
        "output": {"title": state.title, "summary": fitted(state.summary), "text": fitted(state.text)},
        "actions": [asdict(button) for button in state.buttons],
    }
    if state.conclusion:
        fields["conclusion"] = state.conclusion
    return fields


def _result(run: dict[str, Any]) -> CiResult:
    output = run.get("output") or {}
    return CiResult(run["name"], run["conclusion"], output.get("summary") or output.get("title") or "")
