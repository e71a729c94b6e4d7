"""Answering a call: tracing it once for each signature, compiling it, and knowing when to trace again.

Both an eager op and a jitted function are called through this layer.
"""
