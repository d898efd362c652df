"""LoRA with TRL and PEFT, merged into the base so that the result is an ordinary model."""

import json
import tempfile
import time
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from examples import BadInput, Example, encode
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback, set_seed
from trl import SFTConfig, SFTTrainer

WARMING_UP = 0.04


class Schedule(TrainerCallback):  # type: ignore[misc]
    """Follows the steps or the clock, whichever is further on."""

    def __init__(self, peak: float, minutes: float | None) -> None:
        self.peak, self.seconds = peak, 60 * (minutes or float("inf"))
        self.began, self.rate = time.monotonic(), 0.0

    def progress(self, state: Any) -> float:
        by_steps: float = (state.global_step + 0.5) / state.max_steps
        return max(by_steps, (time.monotonic() - self.began) / self.seconds)

    def on_step_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        done = self.progress(state)
        self.rate = self.peak * max(0.0, min(done / WARMING_UP, 1 - done))
        for group in parts["optimizer"].param_groups:
            group["lr"] = self.rate

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        control.should_training_stop |= self.progress(state) >= 1

    def on_log(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        # The trainer would print the rate of its own schedule, which this one overrides.
        if "learning_rate" in parts["logs"]:
            parts["logs"]["learning_rate"] = self.rate


def has_fast_bfloat16() -> bool:
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def tune(examples: list[Example], options: Namespace) -> None:
    set_seed(options.seed)
    tokenizer = AutoTokenizer.from_pretrained(options.base)
    if tokenizer.eos_token != "<|im_end|>":
        raise BadInput(f"{options.base} is no ChatML model; use an Instruct one of SmolLM2 or Qwen")
    tokenizer.chat_template = Path(__file__).with_name("chat_template.jinja").read_text()
    encoded = [(it["kind"], encode(it, tokenizer, options.max_tokens)) for it in examples]
    kinds = Counter(kind for kind, tokens in encoded if tokens)
    if not kinds:
        raise BadInput("no example fits; raise --max-tokens")
    print(f"Training on {dict(kinds)}; {len(examples) - kinds.total()} left out.", flush=True)

    is_bf16, has_gpu = has_fast_bfloat16(), torch.cuda.is_available()
    dtype = torch.bfloat16 if is_bf16 else torch.float32
    with tempfile.TemporaryDirectory(dir=options.out.absolute().parent) as scratch:
        trainer = SFTTrainer(
            model=AutoModelForCausalLM.from_pretrained(options.base, dtype=dtype),
            processing_class=tokenizer,
            train_dataset=Dataset.from_list([tokens for _, tokens in encoded if tokens]),
            peft_config=LoraConfig(
                r=options.rank,
                lora_alpha=2 * options.rank,
                target_modules="all-linear",
                task_type="CAUSAL_LM",
            ),
            callbacks=[Schedule(options.learning_rate, options.minutes)],
            args=SFTConfig(
                output_dir=scratch,
                num_train_epochs=options.epochs,
                # One at a time needs no padding, and the least memory.
                per_device_train_batch_size=1,
                gradient_accumulation_steps=options.batch,
                gradient_checkpointing=has_gpu,
                learning_rate=options.learning_rate,
                max_length=None,
                bf16=is_bf16,
                use_cpu=not has_gpu,
                seed=options.seed,
                save_strategy="no",
                report_to="none",
            ),
        )
        result = trainer.train()
        folder = Path(scratch, "model")
        trainer.model.float().merge_and_unload().half().save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        record = {
            "version": 1,
            "base": options.base,
            "examples": kinds,
            "steps": result.global_step,
            "epochs": trainer.state.epoch,
            "seconds": result.metrics["train_runtime"],
            "mean_loss": result.training_loss,
        }
        (folder / "training.json").write_text(json.dumps(record) + "\n")
        folder.rename(options.out)
    print(f"{json.dumps(record)}\nServe it with: ibeam models import {options.out}")
