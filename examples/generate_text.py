"""Generates text with a pretrained model, in eager mode and with frit, and prints the tokens a second.

It needs `pip install torch transformers`, and downloads the model from Hugging Face unless it is a folder.
"""

import argparse
import time
from typing import Any

import torch
import transformers


def generate(title: str, model: Any, prompt: Any, count: int) -> list[int]:
    start = time.perf_counter()
    output = model.generate(**prompt, max_new_tokens=count, do_sample=False)
    seconds = time.perf_counter() - start
    tokens: list[int] = output[0, prompt.input_ids.shape[1] :].tolist()
    print(f"{title:28}{len(tokens) / seconds:7.1f} tokens a second")
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="A compiler for tensor programs")
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--tokens", type=int, default=200)
    options = parser.parse_args()

    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    prompt = tokenizer(options.prompt, return_tensors="pt")
    expected = generate("eager", model, prompt, options.tokens)

    # The cache of keys and values grows by a row for each token, so every call has a new length.
    model.forward = torch.compile(model.forward, backend="frit")
    generate("frit, tracing and compiling", model, prompt, options.tokens)
    tokens = generate("frit", model, prompt, options.tokens)
    print(f"The tokens are {'the same as' if tokens == expected else 'not'} eager mode's.\n")
    print(options.prompt + tokenizer.decode(tokens, skip_special_tokens=True))


if __name__ == "__main__":
    main()
