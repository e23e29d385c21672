"""Badge readers, keypads and QR passes. Each gives credentials to the access controller."""
