"""Random whole programs, with loops, branches and writes, compared with what plain Python does."""
