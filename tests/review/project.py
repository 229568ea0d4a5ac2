"""A local repository, reviewed in this process by the real engine, ledger and model client."""

from bot.app.local import LocalRequest, review_locally
from bot.app.settings import Settings
from testkit.repo import GitRepo
from testkit.scripts import reviewer


class Project:
    def __init__(self, folder, model):
        self.repo = GitRepo(folder / "repo")
        self.model = model
        self.settings = {
            "data_dir": folder / "data",
            "model": model.name,
            "model_url": model.url,
            "model_key": model.key,
        }
        model.script = reviewer

    def change(self, before, after):
        """Commits `before` on main, and `after` on a branch."""
        self.repo.commit(before)
        self.repo.git("switch", "--quiet", "--create", "feature")
        self.repo.commit(after)

    def rebase_onto(self, files):
        self.repo.git("switch", "--quiet", "main")
        self.repo.commit(files)
        self.repo.git("rebase", "--quiet", "main", "feature")

    async def review(self, **options):
        """Runs a review, whose calls are then in `requests`. An option is a `LocalRequest` field or a setting."""
        request = {name: options.pop(name) for name in list(options) if name in LocalRequest.__dataclass_fields__}
        self.model.requests.clear()
        settings = Settings(**(self.settings | options))
        report = await review_locally(settings, LocalRequest(self.repo.path, **{"head": "HEAD", **request}))
        for file in report.files:
            assert file.reviewed + file.reused + file.excluded + file.unreviewed == file.changed_lines
        return report

    @property
    def requests(self):
        return self.model.requests

    @property
    def stages(self):
        return [seen.stage for seen in self.requests]


def in_turn(*scripts):
    """Answers the first calls with these scripts, and the rest as the scripted reviewer."""
    waiting = list(scripts)

    def answer(seen):
        script = waiting.pop(0) if waiting else reviewer
        return script(seen)

    return answer


def statuses(report):
    return [finding.status for finding in (*report.findings, *report.other_findings)]


def problems(report):
    """Returns the text and remedy of all the report's problems, as one string."""
    return " ".join(f"{problem.text} {problem.remedy}" for problem in report.problems)
