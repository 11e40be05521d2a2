"""Fails each file-system call of a transfer in turn, or kills its process there."""
