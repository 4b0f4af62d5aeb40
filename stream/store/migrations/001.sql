-- Rows are appended, and compacted or expired in bulk. No table has an index: `seq` numbers rows in
-- the order of their arrival, which DuckDB's zone maps make quick to search. `key` is the hash of
-- a game's run and id.

CREATE TABLE ledger_offsets (topic VARCHAR, partition INTEGER, next_offset BIGINT);
CREATE TABLE excluded_runs (run VARCHAR);

CREATE TABLE decks (
    deck INTEGER, id VARCHAR, class VARCHAR, code VARCHAR,
    cards STRUCT(dbf_id INTEGER, name VARCHAR, cost INTEGER, rarity VARCHAR, copies INTEGER)[]
);
CREATE TABLE deck_names (run VARCHAR, name VARCHAR, deck INTEGER, is_code BOOLEAN);
-- Names that results have used and no deck event has defined; `since` is the first such game's seq.
CREATE TABLE awaited_decks (run VARCHAR, name VARCHAR, games BIGINT, since BIGINT, fresh BOOLEAN);

-- Each result as it was given.
CREATE TABLE games (
    seq BIGINT, key BIGINT, run VARCHAR, game_id VARCHAR, winner VARCHAR, first BOOLEAN,
    player_deck VARCHAR, opponent_deck VARCHAR, player_bot VARCHAR, opponent_bot VARCHAR,
    played_at TIMESTAMP
);

-- The window. `opened` is the seq of a game's first score, and games before `horizon` have left.
-- `next_seq` is as of the last expiry, which may have deleted the newest scores.
CREATE TABLE curves (
    opened BIGINT, key BIGINT, run VARCHAR, game_id VARCHAR, first BOOLEAN,
    player_deck VARCHAR, opponent_deck VARCHAR, player_bot VARCHAR, opponent_bot VARCHAR,
    opened_at TIMESTAMP
);
-- Compressing ids and probabilities would take a third of the time of an insert.
CREATE TABLE scores (
    seq BIGINT, opened BIGINT, gamestate_id VARCHAR USING COMPRESSION uncompressed, turn INTEGER, first BOOLEAN,
    win_probability FLOAT USING COMPRESSION uncompressed, model VARCHAR, scored_at TIMESTAMP
);
CREATE TABLE closed_curves (key BIGINT);
CREATE TABLE curve_window AS SELECT 1::BIGINT AS horizon, 1::BIGINT AS next_seq;

-- The files of sampled states, in the order of `seq`, with a row for each run that a file holds.
CREATE TABLE sample_files (seq BIGINT, name VARCHAR, bytes BIGINT, run VARCHAR, states BIGINT, last_opened BIGINT);
-- Games opened from `since` on are sampled at `share`. Those before the first row have been evicted.
CREATE TABLE sample_shares AS SELECT 1::BIGINT AS since, 1::DOUBLE AS share, NULL::TIMESTAMP AS set_at;

CREATE TABLE rejects (
    seq BIGINT, origin VARCHAR, record BIGINT, field VARCHAR, reason VARCHAR, detail VARCHAR, excerpt BLOB,
    rejected_at TIMESTAMP
);

-- Roll-ups. A key may have several rows, some negative, so always sum them. `fresh` marks those not
-- yet compacted. A game adds to the figures of both its decks.
CREATE TABLE counts (run VARCHAR, states BIGINT, games BIGINT, waiting BIGINT, rejected BIGINT, fresh BOOLEAN);
CREATE TABLE matchup_totals (
    day DATE, deck INTEGER, opponent_deck INTEGER, run VARCHAR, bot VARCHAR, opponent_bot VARCHAR, first BOOLEAN,
    wins BIGINT, losses BIGINT, draws BIGINT, fresh BOOLEAN
);
CREATE TABLE deck_totals (
    day DATE, deck INTEGER, run VARCHAR, bot VARCHAR, wins BIGINT, losses BIGINT, draws BIGINT, fresh BOOLEAN
);
CREATE TABLE class_totals (
    day DATE, class VARCHAR, opponent_class VARCHAR, run VARCHAR, bot VARCHAR,
    wins BIGINT, losses BIGINT, draws BIGINT, fresh BOOLEAN
);
-- Scores whose game has a result, in 200 equal bins of probability.
CREATE TABLE quality_totals (
    model VARCHAR, run VARCHAR, turn INTEGER, bin INTEGER,
    states BIGINT, wins DOUBLE, predicted DOUBLE, log_loss DOUBLE, brier DOUBLE, fresh BOOLEAN
);

-- What batch jobs and users' SQL read. These leave excluded runs out.
CREATE VIEW results AS
SELECT g.* EXCLUDE (key), p.deck AS player_list, o.deck AS opponent_list
FROM games g
LEFT JOIN deck_names p ON p.run = g.run AND p.name = g.player_deck
LEFT JOIN deck_names o ON o.run = g.run AND o.name = g.opponent_deck
WHERE g.run NOT IN (SELECT run FROM excluded_runs);

CREATE VIEW matchups AS
SELECT run, day, deck, bot, opponent_deck, opponent_bot, first,
    sum(wins)::BIGINT AS wins, sum(losses)::BIGINT AS losses, sum(draws)::BIGINT AS draws
FROM matchup_totals
WHERE run NOT IN (SELECT run FROM excluded_runs)
GROUP BY ALL
HAVING sum(wins + losses + draws) > 0;
