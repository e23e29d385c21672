"""From photos to enrolled people."""
