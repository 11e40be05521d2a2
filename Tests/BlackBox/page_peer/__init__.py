"""A small peer that follows docs/internals/wire-protocol.md and shares no code with peerd or the harness."""
