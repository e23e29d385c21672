"""The newest frame from a camera, a stream or a file."""
