"""The scripts that MindSpore starts, under the names that it looks for."""
