"""Seeded cases and a suite of twelve questions, the same for every contender."""

import json
import random
import string

import tomlkit

CHARACTERS_PER_TOKEN = 4.6
"""Of this prose, as the fake counts it."""

QUESTIONS = {
    **{
        f"criterion_{n}": {"type": "noul", "instructions": f"The response meets criterion {n}."}
        for n in range(9)
    },
    **{
        name: {
            "type": "score",
            "instructions": f"Rate the response's {name}.",
            "criteria": ["poor", "fair", "good", "excellent"],
        }
        for name in ("clarity", "depth")
    },
    "topic": {
        "type": "choice",
        "instructions": "What is the response about?",
        "criteria": {"billing": "Payments", "product": "Features and faults", "other": "The rest"},
    },
}


def write_suite(path, pass_at=0.9):
    weights = {"criterion_*": 0.8, "clarity": 0.1, "depth": 0.1}
    policy = {"pass_at": pass_at, "observe": ["topic"], "weights": weights}
    suite = {"name": "bench", "judge": {"model": "jev-1.14.0"}, "questions": QUESTIONS}
    path.write_text(tomlkit.dumps(suite | {"policy": policy}))
    return path


def write_cases(path, count, sizes, changed_every=None):
    """Distinct states, each of a length between the two `sizes`, labelled by their quality."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(4000)]
    prose = "".join(rng.choice(words) + rng.choice([" "] * 6 + [". "]) for _ in range(100_000))
    with path.open("w") as file:
        for number in range(count):
            size = rng.randint(*sizes)
            start = rng.randrange(len(prose) - size)
            edit = "edited " if changed_every and number % changed_every == 0 else ""
            quality = round(rng.betavariate(4, 0.6), 2)
            case = {
                "id": f"case-{number}",
                "state": {
                    "response": f"{number} {edit}{prose[start : start + size]}",
                    "quality": quality,
                },
                "label": "pass" if rng.random() < quality**2 else "fail",
            }
            file.write(json.dumps(case) + "\n")
    return path


def tokens(fewest, most=None):
    """The `sizes` of states with this many tokens."""
    return round(fewest * CHARACTERS_PER_TOKEN), round((most or fewest) * CHARACTERS_PER_TOKEN)
