from bot.review.records import SpanRecord
from bot.review.stages.review import review_tool


def test_the_schema_asks_for_every_quote_but_a_span_without_one_still_parses():
    finding = review_tool().schema["properties"]["findings"]["items"]
    assert finding["required"].count("quote") == 1
    assert finding["properties"]["evidence"]["items"]["required"] == ["path", "quote"]
    assert SpanRecord.model_validate({"path": "a.py"}).quote == ""
