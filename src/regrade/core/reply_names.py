"""The names of a field that holds what a model gave. They differ in what else they may hold."""

PLAIN_REPLIES = ("response", "output", "completion", "reply")
"""In a state, these are the work to grade, whatever is beside them."""

LONG_REPLIES = (*PLAIN_REPLIES, "generation")
"""These hold a model's whole text, which is seldom one word such as "None"."""

SHORT_REPLIES = ("answer", "prediction")
"""These may hold one word that was taken from the text, so "None" can be meant."""

REPLIES = (*LONG_REPLIES, *SHORT_REPLIES)

ANY_TEXT = ("content", "text")
"""These hold a reply in a message, but may be the input in a case."""

REFERENCES = ("reference", "expected", "target", "ideal", "gold", "ground_truth")
"""These hold what the reply should have been, also as in `expected_output`."""
