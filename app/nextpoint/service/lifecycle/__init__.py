"""An experiment as a whole: creating, editing and deleting it, its relatives, its counters and its budget."""
