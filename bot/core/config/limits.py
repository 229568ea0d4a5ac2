"""The limits of one run. The operator sets them; a repository can only lower them."""

import math
from collections.abc import Mapping

from pydantic import BaseModel, Field

SMALLEST_REQUEST_BYTES = 12 * 1024
# What OpenAI advises leaving for reasoning and output.
USUAL_OUTPUT_TOKENS = 25_000


class Limits(BaseModel):
    max_calls: int = Field(default=200, ge=0, description="Model calls in a run, retries included")
    max_run_bytes: int = Field(default=12_000_000, ge=0, description="Bytes sent to models in a run")
    max_cost_usd: float = Field(
        default=10, ge=0, allow_inf_nan=False, description="US$ in a run, where the model has a known price"
    )
    max_seconds: float = Field(default=1200, gt=0, allow_inf_nan=False, description="Running time of a run")
    max_request_bytes: int = Field(
        default=192 * 1024, ge=SMALLEST_REQUEST_BYTES, description="One request as sent, tools included"
    )
    max_output_tokens: int = Field(default=50_000, ge=256, description="Output of one call, reasoning included")
    max_call_seconds: float = Field(default=600, gt=0, allow_inf_nan=False, description="Deadline of one call")
    max_concurrent_calls: int = Field(default=4, ge=1, description="Model calls in flight in a run")
    max_retrieval_rounds: int = Field(default=3, ge=0, description="Retrieval rounds in a conversation")
    max_retrieval_requests: int = Field(default=16, ge=1, description="Requests in a retrieval round")
    max_retrieval_bytes: int = Field(default=32_000, ge=2000, description="Size of a retrieval round's results")
    max_read_lines: int = Field(default=200, ge=1, description="Lines in one read")
    max_search_hits: int = Field(default=50, ge=1, description="Hits in one search")
    max_inline_comments: int = Field(default=20, ge=0, description="Inline comments in a run; the rest go in the check")
    max_files: int = Field(default=20_000, ge=1, description="Files in a change; a larger one is refused")
    max_file_bytes: int = Field(default=8 * 1024 * 1024, ge=1, description="Size of a file; a larger one is unreviewed")

    @property
    def usual_output_tokens(self) -> int:
        """The output limit of a call's first attempt.

        The rest of `max_output_tokens` is kept for repeating a call whose reply was cut off.
        """
        return min(max(self.max_output_tokens // 2, USUAL_OUTPUT_TOKENS), self.max_output_tokens)

    def lowered_by(self, requested: Mapping[str, float]) -> "Limits":
        """Returns these limits, with each replaced by the requested value where that is lower."""
        values = {name: min(getattr(self, name), requested.get(name, math.inf)) for name in Limits.model_fields}
        return Limits(**values)
