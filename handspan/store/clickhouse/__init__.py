"""The store of a fleet: a ClickHouse database that many processes write at once, unlocked."""
