"""The contract of the routes and tools: operations, their arguments, and replies as JSON."""
