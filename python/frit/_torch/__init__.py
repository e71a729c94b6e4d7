"""The backend of `torch.compile`. `backend` shows its steps in order, and docs/pytorch.md what users see."""
