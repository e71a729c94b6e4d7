"""What the interpreter does with a loop, in place of following every trip. docs/loops.md has the rules."""
