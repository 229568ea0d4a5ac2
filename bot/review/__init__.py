"""The review engine. `bot/app/engine.py` is the one way in, and `pipeline.py` lists the stages.

- `stages/` has one file for each stage, and says how to add one. `prompts/` has their prompts.
- `review_context.py` brings together the parts that the stages share.
- `conversation.py` is the loop in which every stage calls the model, and `records.py` has the shapes of its answers.
"""
