"""The record of the work: files and their versions, commits, fixes and activity."""
