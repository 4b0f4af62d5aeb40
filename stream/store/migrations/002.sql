-- Tells a ledger that was deleted and made again from the one that the offsets are of. Empty if not known.
ALTER TABLE ledger_offsets ADD COLUMN topic_id VARCHAR DEFAULT '';

-- The store's own rejects, from their transaction until Kafka has acknowledged them as dead letters.
CREATE TABLE unsent_letters (seq BIGINT, letter BLOB);
