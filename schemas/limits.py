"""The most that an input may hold. Each is far above what a farm sends, and docs/events.md states them."""

MAX_TEXT_BYTES = 2048
MAX_LIST_ITEMS = 256
MAX_DEPTH = 512
"""Objects and lists within one another, in JSON."""
YEARS = range(1970, 9999)
"""Of a time, in UTC."""
MAX_RECORD_BYTES = 32 * 2**20
MAX_UNPACKED_BYTES = 64 * 2**20
"""Of a message. Arrow is counted as it is once decompressed, with its dictionaries spelt out."""
MAX_MESSAGE_RECORDS = 25_000
"""Each record may give a message of its own, and all of those must be sent within one transaction."""
