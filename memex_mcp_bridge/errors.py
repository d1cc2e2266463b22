class BridgeError(Exception):
    """A failure whose message says what is wrong and what to do."""
