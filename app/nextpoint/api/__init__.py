"""The HTTP routes. They parse, check access and call the service."""
