"""A small peer that follows docs/wire-protocol.md and shares no code with peerd or the harness."""
