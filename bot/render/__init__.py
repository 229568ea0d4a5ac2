"""Turns a report into something that a person reads.

`sections` and `findings` arrange a report as a `document`, which `markdown` and `terminal` write out. `check` and
`comments` make what is posted on GitHub. `html` and `sarif` work from the report itself.
`reproduction` presents a finding's script for all of them.
`plain` describes a finding without markup, for `annotations` and `agent_block`. `actions` is for a GitHub Actions job.

"Untrusted text" is whatever comes from a pull request, a person or a model. `sanitize` makes it safe to post.
"""
