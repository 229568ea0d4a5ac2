"""The saved address and the App's webhook stay together when a change of address fails."""

import pytest

from tests.pages.test_setup import saved_settings, setup_link, world  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


async def test_a_failure_on_either_side_changes_neither(world):  # noqa: F811
    github, visitor = world.github, world.visitor
    async with world.server as server:
        old, new, env_file = server.url, f"http://localhost:{server.port}", server.data_dir / ".env"
        page = await visitor.submit(await visitor.open(setup_link(server)), public_url=old, github_url=github.url)
        assert "Choose the model" in (await visitor.submit(await visitor.submit(page))).text

        async def addresses():
            """Returns the one in the file, the one that the server uses, and GitHub's."""
            in_use = (await visitor.open(f"{server.url}/setup/address")).fields["public_url"]
            return [saved_settings(server)["DIFFPROOF_PUBLIC_URL"], in_use, github.webhook_url.removesuffix("/webhook")]

        form = await visitor.open(f"{server.url}/setup/address")
        # Permissions do not stop root. This name is too long for the temporary file that replaces it.
        unwritable = env_file.rename(env_file.with_name("e" * 250))
        env_file.symlink_to(unwritable)
        assert "cannot be written" in (await visitor.submit(form, public_url=new)).text
        assert await addresses() == [old] * 3

        unwritable.replace(env_file)
        github.fail("PATCH", "/app/hook/config", status=422)
        assert "422" in (await visitor.submit(form, public_url=new)).text
        assert await addresses() == [old] * 3

        assert (await visitor.submit(form, public_url=new)).status == 200
        assert await addresses() == [new] * 3
