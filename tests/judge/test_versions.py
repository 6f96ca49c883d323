import pytest

from regrade.judge.versions import has_version, is_jev, is_same_model


@pytest.mark.parametrize(
    "model",
    [
        "jev-1.14.0",
        "jev-1.14",
        "typesafe-ai/jev-1.14.0",
        "typesafe:jev-1.14.0",
        "typesafe/jev-1.14-20261014",
        "gpt-4o-2024-08-06",
        "owner/deberta-base@0123abc",
        "tev1:0.8b@sha256:0123abcd",
        "tev-1.2-0.8b",
        "gpt-4.1-mini-2025-04-14",
        "my_judge_v2.0",
    ],
)
def test_a_version_a_date_or_a_hash_names_one_model(model):
    assert has_version(model)


@pytest.mark.parametrize(
    "model",
    [
        "tev1:0.8b",
        "tev1:0.8b-q4_K_M",
        "tev1:v1.2",
        "tev-1.2:4b",
        "Qwen/Qwen3-0.6B",
        "SmolLM2-1.7B-Instruct",
        "clef-1.75b_q8",
        "llama3.2",
        "gpt-4.1-mini",
        "openai/gpt-5.2",
        "phi-3.5",
        "newcomer-2.5-flash",
        "qwen2.5:7b",
        "tev-1.2.gguf",
        "/models/v1.2/tev",
        "typesafe-ai/jev",
        "jev-1.14-latest",
    ],
)
def test_a_size_a_tag_or_a_file_is_not_a_version(model):
    assert not has_version(model)


def test_jev_is_known_under_a_gateways_name_and_its_imitators_are_not():
    jev = ["jev-1.14.0", "typesafe/jev-1.14-20261014", "typesafe-ai/jev", "jev-latest"]
    others = ["clef-1.0", "tev1:0.8b", "open-jev-1.0", "jev-mini-1.0", "jev-0.8b", "jevlike-1.0"]
    assert [model for model in jev + others if is_jev(model)] == jev


@pytest.mark.parametrize(
    ("asked", "same", "other"),
    [
        ("typesafe/jev-1.14:nitro", "typesafe/jev-1.14-20261014", "typesafe/jev-1.16-20261101"),
        ("jev:1.14.0", "jev-1.14", "jev:1.16.0"),
        ("tev-1.2.gguf", "/models/tev-1.2.gguf", "tev-1.3.gguf"),
        ("jev-1-14", "jev-1.14.0", "jev-1-16"),
        ("judge-v2", "judge-v2.1.0", "judge-v20"),
        ("deepseek-v3", "deepseek-v3-0324", "deepseek-v3.1"),
        ("jev-1.14", "jev-1.14.2", "jev-1.16.2"),
    ],
)
def test_a_number_beside_a_tag_or_a_suffix_is_still_pinned(asked, same, other):
    assert is_same_model(asked, same)
    assert not is_same_model(asked, other)


@pytest.mark.parametrize("name", ["typesafe-{}", "typesafe.{}-v1:0", "{}:free", "{}@001", "{}+b5"])
def test_a_gateways_longer_name_is_the_pinned_version_and_no_other(name):
    assert is_same_model("jev-1.14.0", name.format("jev-1.14.0"))
    assert not is_same_model("jev-1.14.0", name.format("jev-1.16.0"))
    assert not is_same_model("jev-1.14.0", name.format("jev-1.14.0-mini"))


@pytest.mark.parametrize("tag", ["q4_0", "Q8_0", "iq2_xs", "fp8", "int4"])
def test_quantised_weights_are_not_the_pinned_model(tag):
    assert not is_same_model("jev-1.14.0", f"jev-1.14.0:{tag}")
    assert is_same_model(f"jev-1.14.0:{tag}", f"jev-1.14.0:{tag}")


def test_an_alias_or_a_tag_does_not_stand_for_another_family():
    assert is_same_model("gemini-flash-latest", "gemini-2.5-flash")
    assert not is_same_model("mistral-large-latest", "mistral-small-2503")
    assert not is_same_model("jev-1.14.0:nitro", "tev1:0.8b")


@pytest.mark.parametrize(
    ("asked", "same", "other"),
    [
        ("gpt-6-luna", "gpt-6-luna-2026-11-02", "gpt-6-sol"),
        ("mistral-large-2407", "mistralai/mistral-large-2407", "mistral-small-2503"),
        ("gpt-5", "gpt-5-2025-08-07", "gpt-5-nano"),
        ("gpt-4o-mini", "gpt-4o-mini-2024-07-18", "gpt-4o"),
        ("tev1:8b", "tev1:8b", "tev1:0.8b"),
        ("gpt-6-preview", "gpt-6-2026-11-02", "gpt-7-preview"),
        ("judge-2024-07-18", "openai:judge-2024-07-18", "ft:judge-2024-07-18:acme::a1"),
    ],
)
def test_a_sibling_or_a_fine_tune_is_not_the_model_that_was_asked_for(asked, same, other):
    assert is_same_model(asked, same)
    assert not is_same_model(asked, other)


@pytest.mark.parametrize(
    ("asked", "same", "other"),
    [
        ("claude-sonnet-4", "claude-sonnet-4-20250514", "claude-sonnet-4-5-20250929"),
        ("gpt-5", "gpt-5-2025-08-07", "gpt-5.2"),
        ("gpt-5", "openai/gpt-5", "gpt-5-codex"),
        ("gpt-4", "gpt-4-0613", "gpt-4o"),
        ("o1", "o1-2024-12-17", "o1-preview"),
        ("acme/judge-1.0", "gateway/acme/judge-1.0", "other/judge-1.0"),
        ("acme/judge-1.0", "judge-1.0", "other:judge-1.0"),
        ("router/acme/judge-1.0", "acme/judge-1.0.2", "router/other/judge-1.0"),
        ("typesafe/jev-1.14.0", "typesafe-ai/jev-1.14.0", "copy.jev-1.14.0"),
        ("/models/new/tev.gguf", "tev.gguf", "/models/old/tev.gguf"),
        ("~typesafe/jev-latest", "typesafe/jev-1.14-20261014", "other/jev-1.14"),
        ("jev-1.14.0", "/models/jev-1.14.0/", "/models/jev-1.16.0/"),
        ("acme/command-r", "acme/command-r-08-2024", "acme/command-r+"),
        ("tev1:0.8b", "TEV1:0.8B", "clef-1.0"),
        ("tev-1.2", "tev-1.2-v1", "tev-1.2-v2"),
        ("tev-1.2", "tev-1.2-a1b2c3d", "tev-1.2:distilled"),
        ("tev-1.2", "tev-1.2+build.7", "tev-1.2+bf16"),
        ("tev-1.0", "tev-1", "tev"),
        ("jev-1", "jev-1.14.0", "jev-2.1.0"),
        ("tev-1.2", "tev-1.2@us-east-1", "tev-1.2@q4_k_m"),
        ("tev-1.2", "tev-1.2:0", "tev-1.2@8bit"),
        ("tev-1.2@2", "tev-1.2@2", "tev-1.2@3"),
        ("tev@0123abc", "tev@0123abcdef01", "tev@0123abd"),
        ("judge-20240718", "judge-2024-07-18", "judge-20240719"),
        ("judge-100", "judge-100-20240718", "judge-1000"),
        ("gemini-flash-latest", "gemini-2.5-flash-preview-09-2025", "gemini-2.5-flash-lite"),
        ("claude-3-5-haiku", "us.anthropic.claude-3-5-haiku-20241022-v1:0", "claude-3-haiku"),
        ("llama-3.1-8b", "meta/Llama-3.1-8B", "llama-3.1-405b"),
    ],
)
def test_a_name_may_become_more_exact_and_may_change_nothing(asked, same, other):
    assert is_same_model(asked, asked)
    assert is_same_model(asked, same)
    assert not is_same_model(asked, other)
