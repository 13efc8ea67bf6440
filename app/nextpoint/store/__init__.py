"""The database: its tables, transactions and queries."""
