"""Who is enrolled, and which of them a face resembles."""
