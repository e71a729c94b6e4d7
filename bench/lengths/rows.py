"""The streams that are timed, and in which engines."""

import dataclasses

from bench.models.rows import GPT2, MINILM, Model, Network

#: The shape of SmolLM2-135M.
LLAMA = Network(
    "LlamaForCausalLM",
    {
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "vocab_size": 49152,
        "tie_word_embeddings": True,
    },
)
BATCHES, MOST_ROWS, SHORTEST, LONGEST = 2000, 8, 8, 128
PROMPT, NEW_TOKENS = 16, 200
NUMPY_LENGTHS = 1000


@dataclasses.dataclass(frozen=True)
class Stream:
    model: Model
    engines: tuple[str, ...]
    #: The engines take turns this often.
    parts: int = 1


_IN_PYTORCH = ("frit", "frit-packed", "pytorch")
STREAMS = {
    "lengths_minilm": Stream(
        Model(f"MiniLM-L6, {BATCHES:,} batches", MINILM, (MOST_ROWS, LONGEST)),
        (*_IN_PYTORCH, "onnxruntime"),
        20,
    ),
    "lengths_gpt2": Stream(Model(f"GPT-2, {NEW_TOKENS} tokens", GPT2, (1, PROMPT), "decoding"), _IN_PYTORCH),
    "lengths_llama": Stream(
        Model(f"Llama-shaped, {NEW_TOKENS} tokens", LLAMA, (1, PROMPT), "decoding"), _IN_PYTORCH
    ),
}
#: The row of NumPy functions, which compares frit with itself.
FUNCTIONS_ROW = "lengths_numpy"
