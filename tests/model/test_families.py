import pytest

from bot.model.families import choose_verifier, coauthor_families, family_of

CLAUDE, OPUS, GPT, QWEN = "anthropic:claude-sonnet-5", "anthropic:claude-opus-5", "openai:gpt-5.4", "ollama:qwen3:8b"
UNKNOWN = "azure:production"


@pytest.mark.parametrize(
    ("name", "family"),
    [
        (CLAUDE, "claude"),
        (QWEN, "qwen"),
        (UNKNOWN, None),
        ("openai:o3-mini", "gpt"),
        ("openai:us.anthropic.claude-opus-4-5", "claude"),
        ("openrouter:google/gemini-2.5-pro", "gemini"),
        ("compatible:/srv/llama.cpp/DeepSeek-R1-Distill-Llama-70B.gguf", "deepseek"),
        ("together:meta-llama/Llama-4-Scout", "llama"),
        ("ollama:devstral", "mistral"),
        ("ollama:dolphin", None),
        ("deepseek:other", None),
        ("Co-Authored-By: Claude <noreply@anthropic.com>", "claude"),
        ("Claude Opus 4.5 <me@example.com>", "claude"),
        ("Codex <codex@openai.com>", "gpt"),
        ("gemini-code-assist[bot] <1+gemini-code-assist[bot]@users.noreply.github.com>", "gemini"),
        ("aider (openrouter/deepseek/deepseek-chat) <aider@aider.chat>", "deepseek"),
        ("Claude Martin <claude@example.fr>", None),
        ("Claude <12+claude-m@users.noreply.github.com>", None),
        ("Gemma Jones <gemma@example.com>", None),
        ("Ann Lee <ann@anthropic.com>", None),
    ],
)
def test_family(name, family):
    assert family_of(name) == family


def test_only_trailers_name_coauthors():
    messages = [
        "Ask gemini-2.5 for help\r\n\r\nco-authored-by: Claude <noreply@anthropic.com>\r\n",
        "Fix\n\nCo-authored-by: Kimi Aho <kimi@example.fi>\nCo-authored-by: GPT-5\nReviewed-by: Qwen <noreply@x.test>",
    ]
    assert coauthor_families(messages) == {"claude", "gpt"}


@pytest.mark.parametrize(
    ("reviewer", "configured", "others", "coauthors", "expected"),
    [
        (CLAUDE, None, [], set(), (CLAUDE, False)),
        (CLAUDE, OPUS, [GPT], set(), (OPUS, False)),
        (CLAUDE, GPT, [QWEN], set(), (GPT, True)),
        (CLAUDE, GPT, [QWEN], {"gpt"}, (GPT, False)),
        (CLAUDE, None, [OPUS, UNKNOWN, GPT, QWEN], set(), (GPT, True)),
        (CLAUDE, None, [GPT, QWEN], {"gpt"}, (QWEN, True)),
        (CLAUDE, None, [OPUS, GPT], {"gpt"}, (GPT, False)),
        (CLAUDE, None, [UNKNOWN], set(), (UNKNOWN, False)),
        (UNKNOWN, None, [GPT], set(), (GPT, False)),
    ],
)
def test_choice_of_verifier(reviewer, configured, others, coauthors, expected):
    assert choose_verifier(reviewer, configured, others, coauthors) == expected
