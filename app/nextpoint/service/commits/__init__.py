"""How requests reach the database: queues, shared commits, repeats, and waking those that wait."""
