"""Calls language models.

A call passes through these modules in order: `meter` (budget and retries), `client`, `adapter` (pydantic-ai), and
`guarded_client` (HTTP). `providers` lists the providers, and `faults` lists the ways in which a call can fail.
"""
