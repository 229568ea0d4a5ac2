"""The stages of a review, one in each file. `bot/review/pipeline.py` runs them in order.

To add a stage that calls the model:

1. Add its name to `StageName` in `bot/core/ledger/facts.py`. The name labels its calls in the report. If the stage runs
   after the review and may use the last fifth of the budget, add the name to `_LAST_STAGES` in
   `bot/core/ledger/budget.py`. If its result does not depend on `effort`, add it to `_FIRST_PASS_STAGES` in
   `bot/evaluation/case_review.py`.
2. Write its prompt in `bot/review/prompts/NAME.md`.
3. In a new file here, write the stage's class (see below), and an entry function that passes the stage and its items to
   `converse_all`. That loop does the budget, retrieval, corrections and splitting.
4. Call the entry function from `run_stages` in `pipeline.py`. A stage that reports findings must come before `verify`.

If the stage reports findings, subclass `FindingStage`. `synthesize.py` is a short example.

- Give it a key for each item, `system_prompt`, `first_message` and `item_containing`. The base class records the
  findings and the completed items.
- List its items in `plan_follow_ups`. Then the review cannot pass until they are done, and later runs reuse them, with
  their findings, for as long as all that they relied on is unchanged.

If it answers some other question, subclass `Stage`. `plan.py` is an example.

- Write the shape of its answer in `bot/review/records.py`.
- Define a fact for its result in `facts.py`, with a `kind` of its own, and add it to the `Fact` union there. Fold it in
  `ReviewState.apply`, and make `is_open` read that state, so that a resumed run skips what is done.
- To reuse the result in later runs, derive the fact from `Keyed` and load it with `review.cache`. That checks only the
  key and the `basis`.
- To show it, add a field to `Report`, fill that in `bot/core/verdict/build.py`, and write it in
  `bot/render/sections.py`. An unfinished item of such a stage does not keep the review from passing.

A stage that calls no model is only a function and its line in the pipeline. A model-free check is not a stage: it goes
in `bot/source/checks/`.
"""
