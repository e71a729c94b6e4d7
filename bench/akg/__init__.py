"""frit beside AKG, on the kernels that MindSpore fuses when it trains a network."""
