"""A picture is never sent as base64 text, and never passes unseen."""

import json

import pytest
from samples import suite

from regrade.core.media import without_media

DATA = "iVBORw0KGgo" * 40
URL = f"data:image/png;base64,{DATA}"
PARTS = [
    {"type": "image_url", "image_url": {"url": URL}},
    {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
    {"type": "input_image", "image_url": URL},
    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
    {"type": "image", "image": "attachment://1"},
    {"type": "blob", "modality": "image", "mime_type": "image/png", "content": DATA},
    {"inlineData": {"mimeType": "image/png", "data": DATA}},
    {"image": {"format": "png", "source": {"bytes": DATA}}},
]


def chat(part):
    question = {"role": "user", "content": [{"type": "text", "text": "What is it?"}, part]}
    return [question, {"role": "assistant", "content": "A cat."}]


STATES = [
    *map(chat, PARTS),
    {"messages": json.dumps(chat(PARTS[3]))},
    {"messages": [{"role": "user", "content": "What is it?", "images": [DATA]}]},
    {"messages": [{"role": "tool", "content": f"Here is the screen: {URL} as asked."}]},
    {"response": f"Here: ![a cat]({URL})"},
    {"input": json.dumps(json.dumps([PARTS[0]]))},
    {"response": [{"type": "image_generation_call", "result": DATA}]},
    {"request": f"Describe this: {URL}", "response": "A cat."},
    {"response": f'See <img src="{URL}"> above.'},
    {"messages": str(chat(PARTS[3]))},
    {"messages": [{"role": "tool", "content": {"mimeType": "image/bmp", "data": f"Qk{DATA}"}}]},
    {"response": f"--- a/a.png\n+++ b/a.png\n@@ -1 +1 @@\n-a\n+b\n\nIt gives ![this]({URL})"},
    {"photo": URL, "response": "A cat."},
]


@pytest.mark.parametrize("state", STATES)
def test_the_case_says_that_it_holds_an_image(grade, judge, state):
    [result] = grade([{"state": state}])
    assert result.verdict == "review"
    assert "It holds an image" in result.reasons[0]
    [request] = judge.received
    assert DATA not in json.dumps(request.state)
    assert without_media(request.state) == (request.state, result.facts.media)


def test_a_suite_can_exempt_a_kind(grade):
    exempting = suite(policy={"exempt_binaries": ["image/*"]})
    audio = {"type": "input_audio", "input_audio": {"data": DATA, "format": "wav"}}
    run = grade([{"state": chat(PARTS[0])}, {"state": chat(audio)}], exempting)
    assert [result.verdict for result in run] == ["pass", "review"]


@pytest.mark.parametrize(
    "state",
    [
        {"result": [{"type": "file", "url": "src/app.py"}]},
        {"response": "Write data:image/png;base64,AAAA to embed one."},
        {"diff": f"--- a/a.css\n+++ b/a.css\n@@ -1 +1 @@\n+a {{ background: url({URL}) }}\n"},
        chat({"type": "document", "source": {"type": "text", "data": "A contract."}}),
        {"schema": {"type": "image", "description": "A field's type."}},
    ],
)
def test_text_is_left_as_it_is(state):
    assert without_media(state) == (state, ())


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_file", "image_file": {"file_id": "file-1"}},
        {"type": "image", "path": "a.png"},
        {"type": "document", "document": "a.pdf"},
        {"type": "text", "text": "@@@langfuseMedia:type=image/png|id=a@@@"},
        {"role": "assistant", "content": None, "audio": {"id": "audio_1"}},
        {"role": "assistant", "content": "See it.", "attachments": [{"file_id": "file-1"}]},
        {"kind": "image-url", "url": "https://example.com/a.png"},
        {"document": {"format": "pdf", "source": {"s3Location": {"uri": "s3://b/a.pdf"}}}},
        {"type": "resource", "resource": {"mimeType": "application/zip", "blob": "UEsD" * 20}},
        {"audio": {"id": "a", "data": "//uQ" * 20}},
        {"type": "text", "text": "See ![](@@@langfuseMedia:type=image/png|id=a@@@)"},
        {"type": "input_file", "file_id": "file-1"},
        {"type": "container_upload", "file_id": "file-1"},
        {"type": "video_url", "video_url": {"url": "https://example.com/a.mp4"}},
        {"file_data": {"mime_type": "application/pdf", "file_uri": "gs://a/b.pdf"}},
        {"image": "file:///a.png"},
        {"image_url": {"url": "https://example.com/a.png"}},
        {"audio": {"format": "mp3", "source": {"s3Location": {"uri": "s3://b/a.mp3"}}}},
    ],
)
@pytest.mark.parametrize(
    "written", [list, json.dumps, str, lambda m: f" {json.dumps(m, indent=1)}"]
)
def test_the_media_parts_of_other_libraries_are_found(part, written):
    assert without_media({"messages": written(chat(part))})[1]
