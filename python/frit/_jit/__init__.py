"""`frit.jit` and `frit.load_composite`: whole functions, compiled."""
