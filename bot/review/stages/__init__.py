"""The stages of a review, one in each file. `bot/review/pipeline.py` runs them in order.

To add a stage that calls the model (`_RequirementsStage` in `requirements.py` is a short example):

1. Add its name to `StageName` in `bot/core/ledger/facts.py`. The name labels its calls in the report.
2. If it runs after review and may use the last fifth of the budget, add the name to `_LAST_STAGES` in
   `bot/core/ledger/budget.py`.
3. Write its prompt in `bot/review/prompts/NAME.md`, and the shape of its answer in `bot/review/records.py`.
4. In a new file here, subclass `Stage` from `base.py`, or `FindingStage` if it reports findings. Give the file an entry
   function that passes the stage and its items to `converse` or `converse_all`. That loop does the budget, retrieval,
   corrections and splitting.
5. Commit its results as facts (`facts.py`), fold them in `ReviewState.apply`, and make `is_open` read that state. Then
   a run that is resumed skips what is done. For later runs to reuse a result, derive its fact from `Keyed`, and load it
   with `review.cache`.
6. Add one line to `run_stages` in `pipeline.py`.

An item that a stage gives up on is recorded, but does not by itself keep the review from passing. If it must, list the
item in `follow_ups.py`, or add a problem in `bot/core/verdict/build.py`.

A stage that calls no model is only a function and its line in the pipeline. A model-free check is not a stage: it goes
in `bot/source/checks/`.
"""
