"""Tracing: the stand-ins that a function runs on, and the graph and the writes that they record."""
