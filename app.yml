# The GitHub App manifest: the least that Diffproof needs.
name: Diffproof
description: Reviews pull requests with a language model, and accounts for every changed line.
public: false
default_permissions:
  checks: write # the check run
  contents: read # git fetch
  issues: read # /review comments, and the issues that a pull request links
  merge_queues: read # so that a required check never stalls a merge queue
  metadata: read # who may give commands
  pull_requests: write # review comments, answers and reactions
default_events:
  - check_run
  - check_suite
  - issue_comment
  - merge_group
  - pull_request
  - pull_request_review_comment
  - push # a push to a base branch can change what its pull requests bring
