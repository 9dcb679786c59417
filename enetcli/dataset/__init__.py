"""From a spec and its file to checked development or test rows, in pieces that stay with the workers."""
