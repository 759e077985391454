"""The default store: one DuckDB file in the store's folder."""
