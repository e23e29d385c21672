"""From pixels to faces, and from a face to features."""
