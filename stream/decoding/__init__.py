"""From the bytes of messages and files to validated Arrow columns, and rejects."""
