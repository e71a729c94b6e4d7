"""The functions of arrays, by family. Each adds to the graph while tracing, and otherwise runs at once."""
