"""Badge readers, keypads and QR passes. They yield credentials, and decide nothing."""
