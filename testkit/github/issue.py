"""An issue, and the conversation that a pull request shares with it."""

import copy

from .api import timestamp


class Issue:
    web_path = "issues"

    def __init__(self, repo, number, title, body, author):
        self.repo = repo
        self.github = repo.github
        self.id = self.github.next_id()
        self.number = number
        self.title = title
        self.body = body
        self.author = author
        self.state = "open"
        self.labels = []
        self.created_at = self.updated_at = timestamp()
        self.conversation = []
        self.last_delivery = None  # of the latest action, sent or not; `github.redeliver` takes it

    @property
    def html_url(self):
        return f"{self.repo.html_url}/{self.web_path}/{self.number}"

    @property
    def issue_comments(self):
        return copy.deepcopy(self.conversation)

    def reactions(self, comment):
        """Returns the reactions to either kind of comment, such as ["eyes"]."""
        return [reaction["content"] for reaction in self.repo.reactions[comment["id"]]]

    async def comment(self, text, user=None, bot=False, deliver=True):
        """Comments in the conversation. Here and in every action, `user` is by default the author."""
        login = self._login(user, bot)
        comment = self.add_comment(text, login)
        await self._send(self.comment_delivery("created", comment, login), deliver)
        return copy.deepcopy(comment)

    def _login(self, user, bot=False):
        login = user or self.author
        return f"{login.removesuffix('[bot]')}[bot]" if bot else login

    async def _send(self, delivery, deliver):
        self.updated_at = timestamp()
        self.last_delivery = delivery
        if deliver and self.repo.should_deliver(delivery):
            self.last_delivery = await self.github.redeliver(delivery)

    def comment_fields(self, prefix, text, login):
        """Returns the fields that every kind of comment has."""
        number = self.github.next_id()
        return {
            "id": number,
            "node_id": f"{prefix}_{number}",
            "body": text,
            "user": self.github.user(login),
            "author_association": self.repo.association(login),
            "created_at": timestamp(),
            "updated_at": timestamp(),
        }

    def add_comment(self, text, login):
        comment = self.comment_fields("IC", text, login)
        comment |= {
            "url": f"{self.repo.api_url}/issues/comments/{comment['id']}",
            "html_url": f"{self.html_url}#issuecomment-{comment['id']}",
            "issue_url": f"{self.repo.api_url}/issues/{self.number}",
            "performed_via_github_app": self.github.app_json() if login == self.github.bot_login else None,
        }
        self.conversation.append(comment)
        return comment

    def comment_delivery(self, action, comment, sender, **payload):
        return self.repo.delivery("issue_comment", action, sender, issue=self.issue_json(), comment=comment, **payload)

    def issue_json(self):
        return {
            "id": self.id,
            "node_id": f"I_{self.id}",
            "number": self.number,
            "title": self.title,
            "body": self.body or None,
            "state": self.state,
            "locked": False,
            "user": self.github.user(self.author) if self.author else None,
            "author_association": self.repo.association(self.author or ""),
            "labels": [{"name": name, "color": "ededed"} for name in self.labels],
            "comments": len(self.conversation),
            "url": f"{self.repo.api_url}/issues/{self.number}",
            "html_url": self.html_url,
            "created_at": self.created_at,
            "updated_at": self.updated_at,
        }
