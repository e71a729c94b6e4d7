"""PyTorch's `cond`, `while_loop`, `scan` and `map`, whose bodies are graphs of their own."""
