"""Reads a dataset, and turns each example into tokens of which only the answers are learned."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

VERSION = 1
IGNORED = -100

Example = dict[str, Any]
Span = tuple[int, int]


class BadInput(Exception):
    pass


def read_examples(path: Path) -> Iterator[Example]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                example = json.loads(line)
                is_known = example["version"] <= VERSION
            except (ValueError, KeyError, TypeError):
                raise BadInput(f"{path}, line {number} is no example; correct or delete it") from None
            if not is_known:
                raise BadInput(f"{path} is from a newer ibeam; use that release's training/")
            yield example


def encode(example: Example, tokenizer: Any, max_tokens: int) -> dict[str, list[int]] | None:
    """None if no whole answer fits, or if its code spells one of the model's control tokens."""
    spelled = json.dumps(example, ensure_ascii=False)
    if any(token in spelled for token in tokenizer.all_special_tokens):
        return None
    text, answers = (fill_in if example["kind"] == "fim" else chat)(example, tokenizer)
    tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    ids, ends = tokens["input_ids"], [end for _, end in tokens["offset_mapping"]]
    answers = [(start, end) for start, end in answers if end <= ends[:max_tokens][-1]]
    if not answers:
        return None
    labels = [
        token if any(start < at <= end for start, end in answers) else IGNORED
        for token, at in zip(ids, ends)
        if at <= answers[-1][1]
    ]
    return {"input_ids": ids[: len(labels)], "labels": labels}


def chat(example: Example, tokenizer: Any) -> tuple[str, list[Span]]:
    messages = example["messages"]

    def render(count: int, invites_reply: bool = False) -> str:
        text: str = tokenizer.apply_chat_template(
            messages[:count],
            tools=example["tools"] or None,
            add_generation_prompt=invites_reply,
            tokenize=False,
        )
        return text

    taught = [number for number, message in enumerate(messages) if message.get("weight")]
    answers = [(len(render(number, True)), len(render(number + 1).rstrip())) for number in taught]
    return render(len(messages)), answers


def fill_in(example: Example, tokenizer: Any) -> tuple[str, list[Span]]:
    """As the engine lays a completion out: a model without these tokens sees no suffix."""
    prompt, ending = example["prefix"], "\n"
    if "<|fim_prefix|>" in tokenizer.get_added_vocab():
        prompt = f"<|fim_prefix|>{prompt}<|fim_suffix|>{example['suffix']}<|fim_middle|>"
        ending = "<|endoftext|>"
    text = prompt + example["middle"] + ending
    return text, [(len(prompt), len(text))]
