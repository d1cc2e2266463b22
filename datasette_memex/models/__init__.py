"""The records that the library returns, one module for each subject."""
