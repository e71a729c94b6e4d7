"""How other libraries reach frit's ops: NumPy's functions and ufuncs, the array API standard and einops."""
