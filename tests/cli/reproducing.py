"""A shop with a fault, a model that can reproduce it, and the command run in that clone."""

import shutil
from contextlib import asynccontextmanager

from bot.core.config.schema import CONFIG_PATH
from testkit.harness import diffproof
from testkit.model import FakeModel, call
from testkit.repo import GitRepo
from testkit.scripts import BUGGY_SHOP, SHOP, reviewer

CONFIG = "reproduce:\n  setup: echo 10 > price.txt\n"
# It passes only where the set-up command has run.
SCRIPT = """from types import SimpleNamespace
import shop
total = shop.total([SimpleNamespace(price=int(open("price.txt").read()))])
assert total == 12, f"the total is {total}"
"""
REPRODUCTION = {"path": "repro.py", "script": SCRIPT, "command": ["python3", "repro.py"], "expected": "the total is 8"}


def reproducer(request):
    return call("record_reproduction", REPRODUCTION) if request.stage == "reproduction" else reviewer(request)


class Shop:
    """A clone whose working tree has the fault."""

    def __init__(self, folder, model):
        self.model, self.data_dir = model, folder / "data"
        self.repo = GitRepo(folder / "repo")
        self.base = self.repo.commit({"shop.py": SHOP, CONFIG_PATH: CONFIG})
        self.repo.write({"shop.py": BUGGY_SHOP})

    def configure(self, config):
        """Commits another config, and leaves the fault uncommitted."""
        self.repo.commit({"shop.py": SHOP, CONFIG_PATH: config})
        self.repo.write({"shop.py": BUGGY_SHOP})

    def run(self, *arguments, **settings):
        return diffproof(*arguments, **{"cwd": self.repo.path, "data_dir": self.data_dir} | settings)

    def review(self, *arguments, **settings):
        return self.run("review", "--format=json", *arguments, **self.model.env(), **settings)

    async def reproduced_id(self, *arguments):
        (finding,) = (await self.review("--reproduce", *arguments)).json["findings"]
        assert finding["reproduction"]["status"] == "reproduced", finding["reproduction"]
        return finding["id"]


@asynccontextmanager
async def open_shop(folder):
    async with FakeModel("compatible", script=reproducer) as model:
        yield Shop(folder, model)


def without_bubblewrap(folder):
    """Returns the settings of a machine that has git and nothing else."""
    (folder / "bin").mkdir()
    (folder / "bin/git").symlink_to(shutil.which("git"))
    return {"PATH": folder / "bin"}
