"""What cannot be rebuilt: transcripts byte for byte, and annotations. Knows no format and no SQL."""
