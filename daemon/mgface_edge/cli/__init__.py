"""The commands. Each parses, calls one library function and prints; heavy imports wait until it runs."""
