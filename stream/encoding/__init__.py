"""From tables to the bytes that users read: score messages, dead letters and files."""
