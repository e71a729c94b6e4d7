"""Whole models from `transformers`, in frit's backend for PyTorch and in its peers."""
