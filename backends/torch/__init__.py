"""PyTorch. Only the two `backend` modules import without it."""
