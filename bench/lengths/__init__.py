"""Streams of calls whose lengths keep changing, from a cold start."""
