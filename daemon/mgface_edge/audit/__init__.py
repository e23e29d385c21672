"""What happened at the door, and what admins did. Opaque ids only: no names, pictures or embeddings."""
